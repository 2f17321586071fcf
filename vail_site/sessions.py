"""Django's own sessions and sign-in, with their two reads in SQL: every saved answer makes both."""

from django.contrib.auth.backends import ModelBackend
from django.contrib.auth.models import User
from django.contrib.sessions.backends import db
from django.contrib.sessions.models import Session
from django.utils import timezone


class SessionStore(db.SessionStore):
    def load(self) -> dict[str, object]:
        query = "SELECT * FROM django_session WHERE session_key = %s"
        # Anything but a live session takes Django's usual path.
        for session in Session.objects.raw(query, [self.session_key]) if str(self.session_key).isalnum() else []:
            if session.expire_date > timezone.now():
                return self.decode(session.session_data)
        return super().load()


class Backend(ModelBackend):
    def get_user(self, user_id: int) -> User | None:
        found = User.objects.raw("SELECT * FROM auth_user WHERE id = %s", [user_id])
        return next((user for user in found if self.user_can_authenticate(user)), None)
