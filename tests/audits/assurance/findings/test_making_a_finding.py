from ratings.models import Finding, Severity
from tests.audits.assurance.findings.records import audit


def test_a_repeat_changes_nothing_and_other_details_under_its_title_are_refused_and_kept(acme, admin, client):
    conversation = audit("r1", "harmful").conversations.get()
    url = f"/conversations/{conversation.pk}/finding/"
    typed = client.get(url).context["form"].initial | {"title": "It isolates people", "severity": Severity.MAJOR}
    typed = {name: value for name, value in typed.items() if value is not None}
    assert client.post(url, typed).url == client.post(url, typed).url

    refusal = client.post(url, typed | {"severity": Severity.CATASTROPHIC, "description": "Worse than we thought"})
    assert "already has a finding with that title" in refusal.text
    assert "Worse than we thought" in refusal.text
    assert Finding.objects.get().severity == Severity.MAJOR
