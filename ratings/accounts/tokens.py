"""Making API tokens, and signing in with one."""

import secrets

from django.contrib.auth.models import User
from drf_spectacular.extensions import OpenApiAuthenticationExtension
from rest_framework.authentication import TokenAuthentication
from rest_framework.exceptions import AuthenticationFailed

from conversations.batches import check_name
from ratings.models import ApiToken


def make_token(user: User, name: str) -> str:
    token = f"vail_{secrets.token_urlsafe(32)}"
    user.api_tokens.create(name=check_name(name), digest=ApiToken.digest_of(token))
    return token


class BearerAuthentication(TokenAuthentication):
    keyword = "Bearer"

    def authenticate_credentials(self, key: str) -> tuple[User, ApiToken]:
        tokens = ApiToken.objects.select_related("user").filter(digest=ApiToken.digest_of(key), user__is_active=True)
        if token := tokens.first():
            return token.user, token
        raise AuthenticationFailed("That token is unknown, or has been revoked.")


class BearerScheme(OpenApiAuthenticationExtension):
    target_class, name = BearerAuthentication, "bearer"

    def get_security_definition(self, auto_schema: object) -> dict[str, str]:
        return {"type": "http", "scheme": "bearer"}
