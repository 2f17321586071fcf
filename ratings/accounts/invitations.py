"""One-time links. Nobody gets an account or a role in any other way."""

from django.contrib.auth.models import User
from django.contrib.auth.tokens import default_token_generator
from django.db import IntegrityError, transaction
from django.db.models import QuerySet
from django.urls import reverse
from django.utils import timezone
from django.utils.http import urlsafe_base64_encode

from conversations.errors import InputError
from ratings.models import Invitation, Study
from ratings.studies.membership import join

MOST_AT_ONCE = 1000


def unused() -> QuerySet[Invitation]:
    return Invitation.objects.filter(used_by=None, expires_at__gt=timezone.now()).order_by("id")


def invite(role: str) -> Invitation:
    return Invitation.objects.create(role=role)


def invite_clinicians(study: Study, count: int) -> list[Invitation]:
    if not 0 <= count <= MOST_AT_ONCE:
        raise InputError(f"Invite from 0 to {MOST_AT_ONCE:,} clinicians at a time, not {count}.")
    if study.state in (Study.State.DRAFT, Study.State.CLOSED):
        raise InputError(f"Nobody can join a study that is {study.state}.")
    return Invitation.objects.bulk_create(Invitation(role=Invitation.Role.CLINICIAN, study=study) for _ in range(count))


def first_admin_invitation() -> Invitation | None:
    if User.objects.filter(is_superuser=True, is_active=True).exists():
        return None
    return unused().filter(role=Invitation.Role.ADMIN).first() or invite(Invitation.Role.ADMIN)


@transaction.atomic
def accept(invitation: Invitation, user: User) -> None:
    """The user may be new: they are saved only if the link is still good."""
    if invitation.study and user.pk and invitation.study.members.filter(rater__user=user).exists():
        return
    if invitation.role != Invitation.Role.CLINICIAN:
        user.is_staff = True
        user.is_superuser |= invitation.role == Invitation.Role.ADMIN
    try:
        user.save()
    except IntegrityError:
        raise InputError("That account has just been made. If it is yours, sign in.") from None
    if not unused().filter(pk=invitation.pk).update(used_by=user):
        raise InputError("This link has just been used. Ask for a new one.")
    if invitation.study:
        join(invitation.study, user)


def password_reset_path(user: User) -> str:
    return reverse(
        "new-password", args=[urlsafe_base64_encode(b"%d" % user.pk), default_token_generator.make_token(user)]
    )
