"""Settings, URLs, the Celery app and the `vail` command."""
