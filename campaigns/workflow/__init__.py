"""Every state change: one function, one transaction, one Event. Pages, the API and workers all come through here."""
