import gc

from django.apps import AppConfig


class CampaignsConfig(AppConfig):
    name = "campaigns"

    def ready(self) -> None:
        from campaigns.web import signin  # noqa: F401  (connects its receivers)

        # A large campaign's page builds tens of thousands of objects. At the default threshold, much of its
        # time goes on looking for cycles among objects that are all still in use.
        gc.set_threshold(50_000)
