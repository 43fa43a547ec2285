"""What the buttons of a diagnosis, a release strip and a fix post."""

from django import forms

from campaigns.audit.selection import LARGEST_ID


class FixForm(forms.Form):
    """Only shapes are checked here. The workflow says what is missing, and records it."""

    diagnosis = forms.IntegerField(required=False, min_value=1, max_value=LARGEST_ID)
    search = forms.IntegerField(required=False, min_value=1, max_value=LARGEST_ID)
    run = forms.IntegerField(required=False, min_value=1, max_value=LARGEST_ID)
    upgrade = forms.IntegerField(required=False, min_value=0)
    version = forms.CharField(required=False, max_length=255)
    fix = forms.CharField(required=False, max_length=64)
    branch = forms.CharField(required=False, max_length=200)
