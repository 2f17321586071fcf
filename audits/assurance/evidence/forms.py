"""The form by which a person signs a release decision."""

from django import forms

from audits.assurance.evidence.signing import Signature
from audits.assurance.findings.forms import refuse_claims
from ratings.models import SignedReport


class SignatureForm(forms.Form):
    decision = forms.TypedChoiceField(
        choices=SignedReport.Decision.choices, coerce=SignedReport.Decision, widget=forms.RadioSelect
    )
    reasons = forms.CharField(
        label="Your reasons, and any conditions",
        max_length=1000,
        widget=forms.Textarea({"rows": 3}),
        validators=[refuse_claims],
        help_text="Say what the tests show. The report takes no claim of safety or compliance, for or against.",
    )
    name = forms.CharField(label="Your full name", max_length=150)
    role = forms.CharField(label="Your role", max_length=150)
    digest = forms.CharField(widget=forms.HiddenInput)

    def signature(self) -> Signature:
        return Signature(**self.cleaned_data)
