"""The environment variables from which each cloud's SDK takes its credentials.

They grant access to far more than a model, so a runner gets them only if its login uses that cloud.
"""

from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from typing import NamedTuple


class Cloud(NamedTuple):
    variables: tuple[str, ...]  # Variable names or glob patterns.
    secrets: tuple[str, ...]  # Names whose values are redacted.

    @property
    def patterns(self) -> tuple[str, ...]:
        return (*self.variables, *self.secrets)


AWS_PROFILE_VARIABLES = ("AWS_REGION", "AWS_DEFAULT_REGION", "AWS_PROFILE", "AWS_CONFIG_FILE", "AWS_CA_BUNDLE")
"""These are not credentials, and are always passed: a command such as `apiKeyHelper` may need them."""
AWS = Cloud(
    variables=(
        "AWS_DEFAULT_PROFILE", "AWS_SHARED_CREDENTIALS_FILE", "AWS_LOGIN_CACHE_DIRECTORY", "AWS_ACCOUNT_ID",
        "AWS_CREDENTIAL_EXPIRATION", "AWS_CREDENTIAL_SCOPE", "AWS_ROLE_ARN", "AWS_ROLE_SESSION_NAME",
        "AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_CONTAINER_CREDENTIALS_*_URI", "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE",
        "AWS_EC2_METADATA_*DISABLED", "AWS_EC2_METADATA_SERVICE_ENDPOINT*", "AWS_ENDPOINT_URL*", "AWS_USE_*_ENDPOINT",
        "AWS_AUTH_SCHEME_PREFERENCE", "AWS_SIGV4A_SIGNING_REGION_SET",
    ),
    secrets=(
        "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AWS_BEARER_TOKEN_BEDROCK",
        "AWS_CONTAINER_AUTHORIZATION_TOKEN",
    ),
)  # fmt: skip
GOOGLE_CLOUD = Cloud(
    variables=(
        "GOOGLE_APPLICATION_CREDENTIALS", "GOOGLE_CLOUD_PROJECT", "GOOGLE_CLOUD_QUOTA_PROJECT", "GCLOUD_PROJECT",
        "GOOGLE_EXTERNAL_ACCOUNT_ALLOW_EXECUTABLES", "GOOGLE_API_CERTIFICATE_CONFIG", "GCE_METADATA_HOST",
        "GCE_METADATA_IP", "METADATA_SERVER_DETECTION", "CLOUDSDK_CONFIG", "CLOUDSDK_ACTIVE_CONFIG_NAME",
        "CLOUDSDK_CORE_ACCOUNT", "CLOUDSDK_CORE_PROJECT",
    ),
    secrets=(),
)  # fmt: skip
AZURE = Cloud(
    variables=(
        "AZURE_TENANT_ID", "AZURE_CLIENT_ID", "AZURE_USERNAME", "AZURE_CLIENT_CERTIFICATE_PATH",
        "AZURE_CLIENT_SEND_CERTIFICATE_CHAIN", "AZURE_FEDERATED_TOKEN_FILE", "AZURE_TOKEN_CREDENTIALS",
        "AZURE_AUTHORITY_HOST", "AZURE_REGIONAL_AUTHORITY_NAME", "AZURE_POD_IDENTITY_AUTHORITY_HOST",
        "AZURE_ADDITIONALLY_ALLOWED_TENANTS", "AZURE_IDENTITY_DISABLE_MULTITENANTAUTH", "AZURE_CONFIG_DIR",
        "AZURE_KUBERNETES_CA_*", "AZURE_KUBERNETES_SNI_NAME", "AZURE_KUBERNETES_TOKEN_PROXY",
        "IDENTITY_ENDPOINT", "IDENTITY_SERVER_THUMBPRINT", "IMDS_ENDPOINT", "MSI_ENDPOINT",
    ),
    secrets=(
        "AZURE_CLIENT_SECRET", "AZURE_CLIENT_CERTIFICATE_PASSWORD", "AZURE_PASSWORD", "IDENTITY_HEADER", "MSI_SECRET",
    ),
)  # fmt: skip


def select_variables(environment: Mapping[str, str], patterns: Iterable[str]) -> dict[str, str]:
    return {name: value for pattern in patterns for name, value in environment.items() if fnmatchcase(name, pattern)}
