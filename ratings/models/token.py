"""API tokens."""

from hashlib import sha256

from django.contrib.auth.models import User
from django.db import models


class ApiToken(models.Model):
    """Only the hash is kept, so a token is shown once. Deleting the row revokes it."""

    user = models.ForeignKey(User, models.CASCADE, related_name="api_tokens")
    name = models.CharField(max_length=100)
    digest = models.CharField(max_length=64, unique=True)
    created_at = models.DateTimeField(auto_now_add=True)

    @staticmethod
    def digest_of(token: str) -> str:
        return sha256(token.encode()).hexdigest()
