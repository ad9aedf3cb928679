"""Checks that Vertex AI can be called. litellm would find out only at the first call."""

from collections.abc import Mapping
from pathlib import Path

from coase.config.packages import require_package
from coase.models.errors import AccountError

_SIGN_IN = (
    "Run `gcloud auth application-default login`, or set GOOGLE_APPLICATION_CREDENTIALS to a "
    "service account's key file."
)


def require_credentials(model: str, arguments: Mapping[str, str]) -> None:
    """Blocking. `arguments` are those that litellm will be given."""
    require_package(model, "coase[vertex]", "google.auth", error=AccountError)
    import google.auth
    from google.auth.exceptions import GoogleAuthError

    if named := arguments.get("vertex_credentials"):
        # litellm also takes the file's text.
        if not (named.lstrip().startswith("{") or Path(named).is_file()):
            raise AccountError(f"GOOGLE_APPLICATION_CREDENTIALS names no file. {_SIGN_IN}")
        return
    try:
        _, project = google.auth.default()
    except GoogleAuthError:
        raise AccountError(
            f"{model} needs Google Cloud credentials, and none are found. {_SIGN_IN}"
        ) from None
    if not (project or "vertex_project" in arguments):
        raise AccountError(f"{model} needs a Google Cloud project. Export VERTEXAI_PROJECT.")
