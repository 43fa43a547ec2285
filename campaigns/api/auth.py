"""Bearer tokens."""

from django.http import HttpRequest
from ninja.security import HttpBearer

from campaigns import access
from campaigns.digests import digest
from campaigns.errors import Forbidden
from campaigns.models import ApiToken, Scope, User


class Token(HttpBearer):
    """Admits a valid token that has the scope, if its owner may do the same."""

    def __init__(self, scope: Scope) -> None:
        super().__init__()
        self.scope = scope

    def authenticate(self, request: HttpRequest, token: str) -> User | None:
        found = ApiToken.objects.select_related("user").filter(digest=digest(token.strip())).first()
        if found is None or not found.is_valid:
            return None
        if self.scope not in found.scopes:
            raise Forbidden(f"This token lacks the {self.scope} scope. Create one that has it.")
        access.require(found.user, access.Action(self.scope))
        return found.user
