"""Finds AWS credentials as the AWS CLI would in the user's shell, and keeps them fresh.

Left to itself, litellm would read the daemon's environment, and would run a profile's sign-in again
for every call.
"""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import anyio.to_thread

from coase.config.packages import require_package
from coase.models.errors import AccountError

_CREDENTIAL_VARIABLES = (
    *("AWS_ACCESS_KEY_ID", "AWS_PROFILE", "AWS_WEB_IDENTITY_TOKEN_FILE"),
    *("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", "AWS_CONTAINER_CREDENTIALS_FULL_URI"),
)
_CREDENTIAL_KEYS = {
    *("aws_access_key_id", "credential_process", "role_arn"),
    *("sso_session", "sso_start_url", "login_session"),
}
_REGION_IN_NAME = re.compile(r"[:/][a-z]{2}(-[a-z]+)+-\d[:/]")  # As in a model's ARN.
# The second is botocore's text for a sign-in that has been cleared, or never took place.
_EXPIRED = re.compile(r"expired|Error loading SSO Token", re.IGNORECASE)


class AwsCredentials:
    """One run's credentials for one model. Creating them blocks, and may raise `AccountError`."""

    def __init__(self, model: str, environ: Mapping[str, str]) -> None:
        require_package(model, "boto3", "boto3", "botocore")
        self._model = model
        self._session = _session(environ)
        self._profile = environ.get("AWS_PROFILE") or "default"
        self._from_variables = bool(environ.get("AWS_ACCESS_KEY_ID"))
        self._keys = self._fetch_keys()
        self._region = environ.get("AWS_DEFAULT_REGION") or self._profile_region()

    @property
    def source(self) -> str:
        if self._from_variables:
            return "$AWS_ACCESS_KEY_ID"
        return (
            f"the AWS profile `{self._profile}`"
            if self._in_profile()
            else "this machine's AWS role"
        )

    @property
    def arguments(self) -> dict[str, str]:
        """Absent tokens are empty text: for None, litellm would take the daemon's own."""
        has_own_region = not self._region or _REGION_IN_NAME.search(self._model)
        return {
            "api_key": "",
            "aws_access_key_id": self._keys.access_key,
            "aws_secret_access_key": self._keys.secret_key,
            "aws_session_token": self._keys.token or "",
            **({} if has_own_region else {"aws_region_name": self._region}),
        }

    @property
    def secrets(self) -> list[str]:
        return list(filter(None, [self._keys.secret_key, self._keys.token]))

    async def renew(self) -> None:
        """Replace temporary keys that are about to expire."""
        credentials = self._session.get_credentials()
        if hasattr(credentials, "refresh_needed") and credentials.refresh_needed():
            self._keys = await anyio.to_thread.run_sync(self._fetch_keys, abandon_on_cancel=True)

    def remedy(self, complaint: str) -> str:
        """Advice for when AWS or botocore refuses the credentials with this text."""
        if not _EXPIRED.search(complaint):
            return f"Check the credentials from {self.source}, and that they may use this model."
        if self._from_variables:
            advice = "Export new ones."
        elif {"sso_session", "sso_start_url"} & self._in_profile():
            advice = f"Run `aws sso login --profile {self._profile}`."
        else:
            advice = "Sign in to AWS again."
        return f"The credentials from {self.source} have expired. {advice}"

    def _fetch_keys(self) -> Any:
        from botocore.exceptions import BotoCoreError, ClientError

        try:
            if credentials := self._session.get_credentials():
                return credentials.get_frozen_credentials()
        except (BotoCoreError, ClientError, OSError, RuntimeError, ValueError) as error:
            reason = " ".join(str(error).split()).rstrip(".")
            raise AccountError(
                f"{self._model} cannot sign in to AWS: {reason}. {self.remedy(reason)}"
            ) from None
        raise AccountError(
            f"{self._model} needs AWS credentials, and none are found. Run `aws configure`, or "
            "export AWS_PROFILE, AWS_BEARER_TOKEN_BEDROCK, or AWS_ACCESS_KEY_ID and "
            "AWS_SECRET_ACCESS_KEY."
        )

    def _in_profile(self) -> set[str]:
        return _CREDENTIAL_KEYS & _profile_of(self._session).keys()

    def _profile_region(self) -> str:
        return str(_profile_of(self._session).get("region", ""))


def configured_source(environ: Mapping[str, str]) -> str | None:
    """Where the user has set up credentials, if anywhere. Nothing is run, and no server asked."""
    if variable := next((name for name in _CREDENTIAL_VARIABLES if environ.get(name)), None):
        return f"{variable} is set"
    if any(path.is_file() for path in _shared_files(environ).values()):
        require_package("Reading your AWS profile", "boto3", "botocore")
        if _CREDENTIAL_KEYS & _profile_of(_session(environ)).keys():
            return "Your default AWS profile has credentials"
    return None


def _shared_files(environ: Mapping[str, str]) -> dict[str, Path]:
    folder = Path(environ.get("HOME") or Path.home(), ".aws")
    return {
        "config_file": Path(environ.get("AWS_CONFIG_FILE") or folder / "config").expanduser(),
        "credentials_file": Path(
            environ.get("AWS_SHARED_CREDENTIALS_FILE") or folder / "credentials"
        ).expanduser(),
    }


def _session(environ: Mapping[str, str]) -> Any:
    """A botocore session that takes its keys, profile and files from `environ`."""
    from botocore.credentials import EnvProvider, create_credential_resolver
    from botocore.session import Session

    values = {"profile": environ.get("AWS_PROFILE") or None}
    values |= {name: str(path) for name, path in _shared_files(environ).items()}
    session = Session({name: (None, None, value, None) for name, value in values.items()})

    def create_resolver() -> Any:
        resolver = create_credential_resolver(session)
        resolver.remove("env")
        resolver.insert_before("assume-role", EnvProvider(environ))
        if environ.get("AWS_EC2_METADATA_DISABLED", "").lower() == "true":
            resolver.remove("iam-role")
        return resolver

    session.lazy_register_component("credential_provider", create_resolver)
    return session


def _profile_of(session: Any) -> Mapping[str, Any]:
    """The settings of the session's profile. Signing in reports one that cannot be read."""
    from botocore.exceptions import BotoCoreError

    try:
        return dict(session.get_scoped_config())
    except BotoCoreError:
        return {}
