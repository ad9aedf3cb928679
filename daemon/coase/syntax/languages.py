"""Maps file names and shebangs to languages, and loads their tree-sitter grammars."""

import functools
import importlib
from dataclasses import dataclass

import tree_sitter


@dataclass(frozen=True, slots=True)
class Language:
    """A language whose grammar is loaded when it is first needed."""

    name: str
    wheel: str
    entry_point: str = "language"

    def parse(self, source: bytes, edited: tree_sitter.Tree | None = None) -> tree_sitter.Tree:
        """Parses UTF-8, reusing the unchanged parts of an `edited` tree. Thread-safe."""
        parser = tree_sitter.Parser(_load_grammar(self.wheel, self.entry_point))
        return parser.parse(source) if edited is None else parser.parse(source, edited)


_FILE_KINDS = {
    Language("python", "python"): ".py .pyi .pyw",
    Language("javascript", "javascript"): ".js .mjs .cjs .jsx",
    Language("typescript", "typescript", "language_typescript"): ".ts .mts .cts",
    Language("tsx", "typescript", "language_tsx"): ".tsx",
    Language("rust", "rust"): ".rs",
    Language("go", "go"): ".go",
    Language("java", "java"): ".java",
    Language("kotlin", "kotlin"): ".kt .kts",
    Language("c", "c"): ".c",
    # A `.h` file may be either language, and the grammar of C++ reads nearly all of C.
    Language("cpp", "cpp"): ".h .cc .cpp .cxx .c++ .hh .hpp .hxx .h++ .ipp .tpp",
    Language("csharp", "c_sharp"): ".cs .csx",
    Language("ruby", "ruby"): ".rb .rake .gemspec .ru gemfile rakefile",
    Language("php", "php", "language_php"): ".php .phtml",
    Language("swift", "swift"): ".swift",
    Language("shell", "bash"): ".sh .bash .bats .bashrc .bash_profile .envrc",
    Language("toml", "toml"): ".toml pipfile",
    Language("json", "json"): ".json",
}
_BY_FILE_KIND = {kind: each for each, kinds in _FILE_KINDS.items() for kind in kinds.split()}
_INTERPRETERS = {
    "python": ".py",
    "node": ".js",
    "ruby": ".rb",
    "php": ".php",
    "sh": ".sh",
    "bash": ".sh",
    "dash": ".sh",
}


def file_kind(path: str) -> str:
    """Returns a file's suffix, or its whole name if it has none, in lower case."""
    _, dot, suffix = path.rpartition("/")[2].lower().rpartition(".")
    return dot + suffix


def language_for(path: str, text: str = "") -> Language | None:
    """Returns a file's language, from its name or else from the shebang that starts `text`."""
    if language := _BY_FILE_KIND.get(file_kind(path)):
        return language
    if text.startswith("#!"):
        for word in text.partition("\n")[0].replace("/", " ").split():
            if kind := _INTERPRETERS.get(word.rstrip("0123456789.")):
                return _BY_FILE_KIND[kind]
    return None


@functools.cache
def _load_grammar(wheel: str, entry_point: str) -> tree_sitter.Language:
    module = importlib.import_module(f"tree_sitter_{wheel}")
    return tree_sitter.Language(getattr(module, entry_point)())
