"""The comment syntax of each kind of file."""

from dataclasses import dataclass

from coase.syntax.languages import Language, file_kind


@dataclass(frozen=True, slots=True, eq=False)
class CommentStyle:
    prefixes: tuple[str, ...] = ()
    """Prefixes that start a line comment."""
    blocks: tuple[tuple[str, str], ...] = ()
    """The opener and closer of each kind of block comment."""
    quotes: str = "\"'"
    """Characters that quote a string, in which no comment starts."""


_C_BLOCK = ("/*", "*/")
_HTML_BLOCK = ("<!--", "-->")
_HASH = CommentStyle(("#",))
_SLASHES = CommentStyle(("//",), (_C_BLOCK,))
MARKDOWN = CommentStyle((), (_HTML_BLOCK,), quotes="")

_BY_LANGUAGE = {"python": _HASH, "ruby": _HASH, "shell": _HASH, "toml": _HASH, "json": None}
_FILE_KINDS = {
    _HASH: """
        .yml .yaml .pl .pm .r .jl .ex .exs .cr .nim .coffee .zsh .fish .awk .tcl .mk .cmake .bzl
        .bazel .star .gn .gd .pyx .pxd .graphql .gql .conf .properties .dockerfile dockerfile
        containerfile makefile gnumakefile justfile
    """,
    _SLASHES: """
        .scala .sc .groovy .gradle .dart .zig .d .v .sv .m .mm .cu .glsl .hlsl .wgsl .metal .sol
        .proto .thrift .prisma .scss .less .jsonc .json5 .jsonnet .cue .gleam .res jenkinsfile
    """,
    CommentStyle((), (_C_BLOCK,)): ".css",
    CommentStyle(("#", "//"), (_C_BLOCK,)): ".tf .tfvars .hcl .nix",
    CommentStyle(("#",), (("<#", "#>"),)): ".ps1 .psm1",
    CommentStyle(("--",), (_C_BLOCK,)): ".sql .psql",
    CommentStyle(("--",), (("--[[", "]]"),)): ".lua",
    CommentStyle(("--",), (("{-", "-}"),), quotes='"'): ".hs .elm .purs",
    CommentStyle(("--",), quotes='"'): ".adb .ads .vhd .vhdl",
    CommentStyle((";",), quotes='"'): ".clj .cljs .cljc .edn .el .lisp .scm .rkt .asm",
    CommentStyle((";", "#")): ".ini .cfg",
    CommentStyle(("%",), quotes='"'): ".erl .hrl .tex .sty",
    CommentStyle(("!",)): ".f90 .f95 .f03",
    CommentStyle(("'",), quotes='"'): ".vb .vbs",
    CommentStyle((), (("(*", "*)"),), quotes='"'): ".ml .mli",
    CommentStyle(("//",), (("(*", "*)"),), quotes='"'): ".fs .fsx .pas",
    CommentStyle((), (_HTML_BLOCK,), quotes=""): ".xml .xsd .xsl .xaml .csproj",
    CommentStyle(("//",), (_HTML_BLOCK, _C_BLOCK), quotes="\"'`"): ".html .htm .vue .svelte .astro",
    CommentStyle((), (("{#", "#}"), _HTML_BLOCK), quotes=""): ".j2 .jinja .jinja2 .njk .twig",
    CommentStyle(("..",), quotes=""): ".rst",
    MARKDOWN: ".md .markdown .mdx",
}
_BY_FILE_KIND = {kind: style for style, kinds in _FILE_KINDS.items() for kind in kinds.split()}
BLOCK_CLOSERS = dict(block for style in _FILE_KINDS for block in style.blocks) | {"=begin": "=end"}
_DATA_KINDS = ".csv .tsv .jsonl .ndjson .ipynb .snap .patch .diff .log .svg"


def style_for(path: str, language: Language | None) -> CommentStyle | None:
    """Returns a file's comment syntax, or None if it has no comments or its kind is unknown."""
    if language:
        return _BY_LANGUAGE.get(language.name, _SLASHES)
    return _BY_FILE_KIND.get(file_kind(path))


def is_data(path: str) -> bool:
    """Whether the file is known to hold no comments, though its lines may look like some."""
    return file_kind(path) in _DATA_KINDS.split()
