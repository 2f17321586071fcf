"""Live review's settings."""

from typing import Any
from urllib.parse import urlsplit

from django import forms
from django.conf import settings
from django.contrib.auth.models import User
from django.db import transaction
from django.urls import reverse
from django.utils.html import format_html

from audits.assurance.live.delivery import webhook_secret
from audits.assurance.live.judging import check_judge
from audits.assurance.live.panel import open_panel
from conversations.engine.spending import CapReached
from conversations.errors import InputError
from conversations.secrets import clear_if_moved, store_secret
from ratings.judging.saved import model_of, pin_judges
from ratings.models import Action, Event, LiveReview


class SettingsForm(forms.ModelForm):
    keep_days = forms.IntegerField(
        label="Days to keep users’ words",
        min_value=21,
        max_value=3650,
        help_text="A week is then deleted for good, with its ratings. Its counts, its rate and raters’ times stay. "
        "A shorter period also applies to what is stored already.",
    )
    masks = forms.BooleanField(
        label="Mask e-mail addresses, phone numbers and handles as they arrive",
        required=False,
        help_text="Names and street addresses are not found.",
    )
    judge = forms.CharField(
        max_length=200,
        required=False,
        widget=forms.TextInput({"placeholder": "judge/name or provider/name", "data-models": "one", "data-judges": ""}),
        help_text="A model, or a saved judge. Without one, conversations are kept and not reviewed.",
    )
    may_send = forms.BooleanField(label="This judge’s provider may be sent real users’ words", required=False)
    weekly_budget = forms.FloatField(
        label="US dollars a week",
        min_value=0.01,
        help_text="The judge reads conversations in a random order until this is spent.",
    )
    weekly_ratings = forms.IntegerField(
        label="Conversations a week for the panel",
        min_value=20,
        max_value=2000,
        help_text="With a fair judge, 400 are enough to notice within two weeks that a rate of 5% has doubled.",
    )
    lead = forms.ModelChoiceField(
        User.objects.filter(is_superuser=True, is_active=True).order_by("username"),
        empty_label=None,
        help_text="The admin whom a rater tells of a person at risk. Raters see this name.",
    )
    alert_email = forms.EmailField(label="The lead’s e-mail address, for alerts", required=False)
    webhook = forms.URLField(label="A webhook for alerts", required=False, max_length=2000, assume_scheme="https")
    drop_webhook = forms.BooleanField(label="Stop using the webhook", required=False)

    class Meta:
        model = LiveReview
        fields = ["keep_days", "masks", "judge", "weekly_budget", "weekly_ratings", "lead", "alert_email"]

    field_order = ["judge", "may_send", "weekly_budget", "weekly_ratings", "keep_days", "masks"]

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.initial["may_send"] = bool(self.instance.judge)
        host = self.instance.webhook_host
        if host:
            self.fields["webhook"].help_text = f"Alerts go to {host}. Leave this empty to keep that address."
        else:
            del self.fields["drop_webhook"]
        if not settings.SENDS_MAIL:
            self.fields["alert_email"].help_text = "This Vail has no mail server yet, so use a webhook."

    def clean_webhook(self) -> str:
        address = self.cleaned_data["webhook"]
        if address and urlsplit(address).scheme not in ("http", "https"):
            raise forms.ValidationError("A webhook’s address begins with https:// or http://.")
        return address

    def clean(self) -> None:
        super().clean()
        judge = self.cleaned_data.get("judge")
        if not judge:
            return
        try:
            # A saved judge's next version could be at a provider that nobody has allowed.
            judge = self.cleaned_data["judge"] = pin_judges([judge])[0]
            check_judge(judge)
        except CapReached:
            unpriced = 'To keep the weekly budget, Vail needs the price of {}. <a href="{}" target="_blank">Set it</a>.'
            self.add_error("judge", format_html(unpriced, model_of(judge), reverse("prices")))
            return
        except InputError as error:
            self.add_error("judge", str(error))
            return
        provider = model_of(judge).partition("/")[0]
        if provider != "local" and not self.cleaned_data["may_send"]:
            self.add_error("may_send", f"Allow {provider} to read them, or choose a local judge or none.")

    @transaction.atomic
    def store(self, actor: User) -> LiveReview:
        address = self.cleaned_data["webhook"]
        if address or self.cleaned_data.get("drop_webhook"):
            self.instance.webhook_host = urlsplit(address).hostname or ""
        review = self.instance
        # Only these are written, since the panel may have opened, or an import begun, since the form was read.
        review.save(update_fields=[*self.Meta.fields, "webhook_host"] if review.pk else None)
        if review.judge:
            open_panel(review)
        clear_if_moved(webhook_secret(review), review.webhook_host)
        if address:
            store_secret(webhook_secret(review), review.webhook_host, address)
        detail = (
            f"{review.chatbot.name}: live review keeps words for {review.keep_days} days, "
            f"{'masked' if review.masks else 'unmasked'}, and may send them to {review.judge or 'no judge'}."
        )
        Event.objects.create(actor=actor, action=Action.SAVED_CHATBOT, detail=detail)
        return review
