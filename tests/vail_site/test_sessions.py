import pytest
from django.contrib.auth.models import User
from django.contrib.sessions.models import Session
from django.utils import timezone


@pytest.mark.parametrize(
    "end_it",
    [
        lambda: Session.objects.update(expire_date=timezone.now()),
        lambda: User.objects.update(is_active=False),
        lambda: User.objects.update(password="changed"),
    ],
    ids=["expired", "deactivated", "new password"],
)
def test_a_session_that_has_ended_opens_nothing(client, admin, end_it):
    assert client.get("/batches/").status_code == 200
    end_it()
    assert client.get("/batches/").url == "/sign-in/?next=/batches/"
