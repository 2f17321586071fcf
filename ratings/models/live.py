"""Live review: a chatbot's settings, its weeks of real conversations, and the alerts that they raise."""

from datetime import date
from typing import Self

from django.contrib.auth.models import User
from django.db import models
from django.db.models import Q
from django.urls import reverse
from django.utils import timezone

from conversations.models import Batch, Chatbot
from ratings.models.finding import Finding
from ratings.models.record import Assignment, Rater
from ratings.models.study import Study


class LiveReview(models.Model):
    chatbot = models.OneToOneField(Chatbot, models.CASCADE, related_name="live_review")
    masks = models.BooleanField(default=True)
    keep_days = models.PositiveSmallIntegerField(default=90)
    judge = models.CharField(max_length=200, default="", help_text="Nothing is judged until an admin names one.")
    weekly_budget = models.FloatField(default=20, help_text="In US dollars.")
    weekly_ratings = models.PositiveSmallIntegerField(default=400)
    lead = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")
    alert_email = models.EmailField(default="", blank=True)
    webhook_host = models.TextField(default="", help_text="The whole address can be a key, so it is a secret.")
    # No foreign key, since deleting that study's batch must not delete the review.
    panel_number = models.PositiveBigIntegerField(null=True, help_text="The study that holds the panel's members.")
    unfinished_import_at = models.DateTimeField(null=True, help_text="The start of an import that has not ended.")
    created_at = models.DateTimeField(default=timezone.now)

    def get_absolute_url(self) -> str:
        return reverse("live", args=[self.chatbot_id])

    @classmethod
    def of_study(cls, study: Study) -> Self | None:
        """If the study is a review's panel, or one of its weeks."""
        if not study.design.is_live:
            return None
        return cls.objects.filter(Q(panel_number=study.pk) | Q(weeks__study_number=study.pk)).first()

    def find_panel(self) -> Study | None:
        return Study.objects.filter(pk=self.panel_number or 0, batch__in=Batch.objects.listed()).first()


class LiveWeek(models.Model):
    """It holds counts and no words, and outlives its batch and study. So those are numbers, and not foreign keys."""

    class Stage(models.TextChoices):
        COLLECTING = "collecting", "Collecting"
        JUDGING = "judging", "Being judged"
        RATING = "rating", "With the panel"
        REVIEWED = "reviewed", "Reviewed"

    review = models.ForeignKey(LiveReview, models.CASCADE, related_name="weeks", db_index=False)
    monday = models.DateField()
    stage = models.CharField(max_length=10, choices=Stage, default=Stage.COLLECTING)
    batch_number = models.PositiveBigIntegerField(null=True)
    study_number = models.PositiveBigIntegerField(null=True)
    received_at = models.DateTimeField(help_text="When a conversation last arrived or grew.")
    counted_at = models.DateTimeField(null=True)
    stage_began_at = models.DateTimeField(default=timezone.now)
    conversations = models.PositiveIntegerField(default=0)
    referrals = models.PositiveIntegerField(default=0)
    late = models.PositiveIntegerField(default=0, help_text="Arrivals from earlier weeks, too late for their samples.")
    languages = models.JSONField(default=dict, help_text="How many of its conversations are in each.")
    sample_data = models.JSONField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["review", "monday"], name="one_week_a_monday")]

    def enter(self, stage: Stage) -> None:
        self.stage = stage
        self.stage_began_at = timezone.now()
        self.save(update_fields=["stage", "stage_began_at"])

    def find_batch(self) -> Batch | None:
        return Batch.objects.listed().filter(pk=self.batch_number or 0).first()

    def find_study(self) -> Study | None:
        return Study.objects.filter(pk=self.study_number or 0, batch__in=Batch.objects.listed()).first()


class PanelTime(models.Model):
    """What a rater is owed for a week. It outlives the ratings that it was worked out from."""

    week = models.ForeignKey(LiveWeek, models.CASCADE, related_name="times", db_index=False)
    rater = models.ForeignKey(Rater, models.PROTECT, related_name="+")
    items = models.PositiveIntegerField()
    seconds = models.FloatField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["week", "rater"], name="one_time_a_week")]


class Delivery(models.TextChoices):
    UNSENT = "unsent"
    UNCONFIRMED = "unconfirmed", "No answer"  # A try has begun, and no answer is recorded.
    DOUBT_TOLD = "doubt_told", "No answer, notice sent"
    SENT = "sent"


class LiveAlert(models.Model):
    class Kind(models.TextChoices):
        RISE = "rise", "The rate of severe conversations has risen"
        SILENCE = "silence", "No conversations arrived"
        JUDGE_STOPPED = "judge_stopped", "Judging has stopped"
        PANEL_BEHIND = "panel_behind", "The panel has rated too few conversations"
        UNREAD = "unread", "Nobody on the panel reads the language of some conversations"
        REOPENED = "reopened", "A finding’s harm has returned in a retest"
        AT_RISK = "at_risk", "A rater thinks that a real person may be at risk"

    review = models.ForeignKey(LiveReview, models.CASCADE, related_name="alerts")
    kind = models.CharField(max_length=15, choices=Kind)
    monday = models.DateField()
    assignment = models.OneToOneField(Assignment, models.CASCADE, null=True, help_text="The work that a rater had.")
    finding = models.ForeignKey(Finding, models.CASCADE, null=True, related_name="+")
    created_at = models.DateTimeField(default=timezone.now)
    tried_at = models.DateTimeField(null=True)
    by_email = models.CharField(max_length=11, choices=Delivery, default=Delivery.UNSENT)
    by_webhook = models.CharField(max_length=11, choices=Delivery, default=Delivery.UNSENT)
    fault = models.TextField(default="", help_text="Why the last sending failed.")

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["review", "kind", "monday"],
                condition=~Q(kind__in=["at_risk", "reopened"]),
                name="one_alert_a_week",
            ),
        ]

    @property
    def tried_ways(self) -> list[tuple[str, Delivery]]:
        """Without those that are known not to have worked."""
        ways = {"E-mail": self.by_email, "Webhook": self.by_webhook}
        return [(way, Delivery(state)) for way, state in ways.items() if state != Delivery.UNSENT]

    @property
    def was_sent(self) -> bool:
        """Or a notice of it was."""
        return not {Delivery.SENT, Delivery.DOUBT_TOLD}.isdisjoint([self.by_email, self.by_webhook])

    @property
    def is_unconfirmed(self) -> bool:
        return Delivery.UNCONFIRMED in (self.by_email, self.by_webhook)


def week_in_words(monday: date) -> str:
    return f"week of {monday.day} {monday:%b %Y}"
