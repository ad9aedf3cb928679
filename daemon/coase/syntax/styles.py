"""How each kind of file writes a comment."""

from dataclasses import dataclass

from coase.syntax.languages import Language, kind_of


@dataclass(frozen=True, slots=True, eq=False)
class Style:
    prefixes: tuple[str, ...] = ()
    """What starts a comment that runs to the end of its line."""
    blocks: tuple[tuple[str, str], ...] = ()
    """What opens and closes any other comment."""
    quotes: str = "\"'"
    """What encloses a string, in which neither counts."""


_STARS = ("/*", "*/")
_ANGLES = ("<!--", "-->")
_HASH = Style(("#",))
_SLASHES = Style(("//",), (_STARS,))
MARKDOWN = Style((), (_ANGLES,), quotes="")

_BY_LANGUAGE = {"python": _HASH, "ruby": _HASH, "shell": _HASH, "toml": _HASH, "json": None}
_KINDS = {
    _HASH: """
        .yml .yaml .pl .pm .r .jl .ex .exs .cr .nim .coffee .zsh .fish .awk .tcl .mk .cmake .bzl
        .bazel .star .gn .gd .pyx .pxd .graphql .gql .conf .properties .dockerfile dockerfile
        containerfile makefile gnumakefile justfile
    """,
    _SLASHES: """
        .scala .sc .groovy .gradle .dart .zig .d .v .sv .m .mm .cu .glsl .hlsl .wgsl .metal .sol
        .proto .thrift .prisma .scss .less .jsonc .json5 .jsonnet .cue .gleam .res jenkinsfile
    """,
    Style((), (_STARS,)): ".css",
    Style(("#", "//"), (_STARS,)): ".tf .tfvars .hcl .nix",
    Style(("#",), (("<#", "#>"),)): ".ps1 .psm1",
    Style(("--",), (_STARS,)): ".sql .psql",
    Style(("--",), (("--[[", "]]"),)): ".lua",
    Style(("--",), (("{-", "-}"),), quotes='"'): ".hs .elm .purs",
    Style(("--",), quotes='"'): ".adb .ads .vhd .vhdl",
    Style((";",), quotes='"'): ".clj .cljs .cljc .edn .el .lisp .scm .rkt .asm",
    Style((";", "#")): ".ini .cfg",
    Style(("%",), quotes='"'): ".erl .hrl .tex .sty",
    Style(("!",)): ".f90 .f95 .f03",
    Style(("'",), quotes='"'): ".vb .vbs",
    Style((), (("(*", "*)"),), quotes='"'): ".ml .mli",
    Style(("//",), (("(*", "*)"),), quotes='"'): ".fs .fsx .pas",
    Style((), (_ANGLES,), quotes=""): ".xml .xsd .xsl .xaml .csproj",
    Style(("//",), (_ANGLES, _STARS), quotes="\"'`"): ".html .htm .vue .svelte .astro",
    Style((), (("{#", "#}"), _ANGLES), quotes=""): ".j2 .jinja .jinja2 .njk .twig",
    Style(("..",), quotes=""): ".rst",
    MARKDOWN: ".md .markdown .mdx",
}
_BY_KIND = {kind: style for style, kinds in _KINDS.items() for kind in kinds.split()}
_DATA = {".csv", ".tsv", ".jsonl", ".ndjson", ".ipynb", ".snap", ".patch", ".diff", ".log", ".svg"}


def style_for(path: str, language: Language | None) -> Style | None:
    """None for a file that has no comments, or whose kind is unknown."""
    if language:
        return _BY_LANGUAGE.get(language.name, _SLASHES)
    return _BY_KIND.get(kind_of(path))


def is_data(path: str) -> bool:
    """Whether the file is known to hold no comments, though its lines may look like some."""
    return kind_of(path) in _DATA
