"""The forms that make an account and sign in to it."""

from django import forms
from django.contrib.auth.forms import AuthenticationForm, UsernameField
from django.contrib.auth.models import User
from django.contrib.auth.password_validation import validate_password

NAME = "Email or username"


class NewAccountForm(forms.ModelForm):
    password = forms.CharField(
        label="Choose a password",
        help_text="At least 8 characters.",
        strip=False,
        validators=[validate_password],
        widget=forms.PasswordInput({"autocomplete": "new-password"}),
    )

    class Meta:
        model = User
        fields = ["username"]
        labels = {"username": NAME}
        help_texts = {"username": "You will sign in with it. Results never show it."}
        widgets = {"username": forms.TextInput({"autocomplete": "username", "autocapitalize": "none"})}

    def clean_username(self) -> str:
        return str(self.cleaned_data["username"]).lower()

    def unsaved_user(self) -> User:
        user: User = self.save(commit=False)
        user.set_password(self.cleaned_data["password"])
        return user


class SignInForm(AuthenticationForm):
    username = UsernameField(label=NAME, widget=forms.TextInput({"autofocus": True}))
    error_messages = {"invalid_login": "That name and password do not match.", "inactive": "This account is closed."}

    def clean_username(self) -> str:
        return str(self.cleaned_data["username"]).lower()
