"""Users, their passwords, and signing in."""

import hmac
import math
import threading
import time
from typing import TYPE_CHECKING, Annotated, cast

from spectrail.errors import AccessError, ConflictError, InputError, TooManyAttemptsError
from spectrail.kg.ledger.signatures import new_credential, public_text, signing_key
from spectrail.kg.ledger.writer import Writer
from spectrail.kg.records.people import Credential, Token, User
from spectrail.messages import call
from spectrail.workflows.access.tokens import NewToken, create_token
from spectrail.workflows.declaring.operation import operation
from spectrail.workflows.declaring.options import GivenRole, Password, Reason
from spectrail.workflows.declaring.parameters import Offer
from spectrail.workflows.declaring.refusals import check_name
from spectrail.workflows.results import Result
from spectrail.workflows.session import Role, Session

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

MIN_PASSWORD_CHARACTERS = 10
SESSION_HOURS = 12
FREE_FAILURES = 3
MAX_WAIT_SECONDS = 300

_MAX_NAMES_REMEMBERED = 10_000

# One check at a time: each takes 64 MB, and parallel guesses must not outrun the count.
_Name = Annotated[str, "Their login name."]
_New = Annotated[str, f"At least {MIN_PASSWORD_CHARACTERS} characters.", Offer(secret="new")]
_checking = threading.Lock()
_failures: dict[tuple[str, str], tuple[int, float]] = {}


class UserSummary(Result):
    name: str
    role: Role
    public_key: str
    active: bool


def _summary(user: User) -> UserSummary:
    return UserSummary(user.id, cast(Role, user.role), user.public_key, not user.withdrawn)


def _new_key(name: str, password: str) -> tuple[Credential, str]:
    if len(password) < MIN_PASSWORD_CHARACTERS:
        raise InputError(f"A password needs at least {MIN_PASSWORD_CHARACTERS} characters.")
    credential = new_credential(name)
    return credential, public_text(signing_key(credential, password))


@operation("user add", "POST /users", "admin")
def add_user(workspace: Session, name: _Name, *, role: GivenRole, password: _New) -> UserSummary:
    """Add a user. Give them their login name, so that they cannot approve their own models."""
    check_name(name, "user", at_sign=True)
    credential, public_key = _new_key(name, password)
    with workspace.writing() as writer:
        taken = (u.id for u in writer.records.every(User) if u.id.casefold() == name.casefold())
        if known := next(taken, None):
            raise ConflictError(f"There is a user {known} already. Use {call('change_user')}.")
        writer.append(credential)
        return _summary(writer.append(User(id=name, role=role, public_key=public_key)))


@operation("user change", "PATCH /users/{name}", "admin")
def change_user(
    workspace: Session, name: _Name, *, role: GivenRole | None = None, password: _New | None = None
) -> UserSummary:
    """Change a role or a password, or restore a removed user. A new password ends their tokens."""
    if role is None and password is None:
        raise InputError("Say what to change: the role, the password or both.")
    changes: dict[str, str] = {} if role is None else {"role": role}
    credential = None
    if password is not None:
        credential, changes["public_key"] = _new_key(name, password)
    with workspace.writing() as writer:
        user = writer.records.find(name, User)
        if credential:
            writer.add_version(credential)
            _revoke_tokens(writer, user, "The password was changed")
        reason = " and ".join(f"new {name.replace('_', ' ')}" for name in changes)
        return _summary(writer.revise(user, reason.capitalize(), **changes))


@operation("user remove", "POST /users/{name}/removal 200", "admin")
def remove_user(workspace: Session, name: _Name, *, reason: Reason) -> UserSummary:
    """End a user's access. What they signed stays signed."""
    with workspace.writing() as writer:
        user = writer.records.find(name, User)
        _revoke_tokens(writer, user, "The user was removed")
        return _summary(writer.withdraw(user, reason))


def _revoke_tokens(writer: Writer, user: User, reason: str) -> None:
    for token in writer.records.all(Token):
        if token.user == user.id and token.expires_at > writer.now:
            writer.withdraw(token, reason)


@operation("user password", "PUT /password", "viewer")
def change_password(workspace: Session, *, password: Password, new_password: _New) -> UserSummary:
    """Choose a password that no admin knows. It ends your sessions and tokens."""
    user, _ = unlock(workspace, workspace.user, password)
    return change_user(workspace, user.id, password=new_password)


@operation("user list", "GET /users", "admin")
def list_users(workspace: Session) -> list[UserSummary]:
    """List the users."""
    return [_summary(user) for user in workspace.records.all(User)]


def unlock(workspace: Session, name: str, password: str) -> tuple[User, "Ed25519PrivateKey"]:
    """Return a user and their signing key. Each failure past the first few doubles a wait."""
    who = workspace.base, name[:200]
    with _checking:
        count, allowed_at = _failures.get(who, (0, 0.0))
        if (wait := allowed_at - time.monotonic()) > 0:
            raise TooManyAttemptsError(f"Too many wrong passwords. Wait {math.ceil(wait)} s.")
        user = workspace.records.current(User, name)
        # An unknown name costs the same time, and gets the same answer.
        credential = workspace.records.current(Credential, name) or new_credential(name)
        key = signing_key(credential, password)
        _failures.pop(who, None)
        if user and hmac.compare_digest(public_text(key), user.public_key):
            return user, key
        if len(_failures) >= _MAX_NAMES_REMEMBERED:
            del _failures[next(iter(_failures))]
        wait = min(2 ** (count + 1 - FREE_FAILURES), MAX_WAIT_SECONDS)
        _failures[who] = count + 1, time.monotonic() + wait if count + 1 >= FREE_FAILURES else 0.0
    raise AccessError(
        f"The name or password is wrong. An admin adds users with {call('add_user')}."
    )


def sign_in(workspace: Session, name: str, password: str) -> NewToken:
    """Exchange a password for a token that lasts a working day."""
    user, _ = unlock(workspace, name, password)
    return begin_session(workspace, user)


def begin_session(workspace: Session, user: User) -> NewToken:
    role = cast(Role, user.role)
    return create_token(workspace.as_user(user.id), user.id, role=role, days=SESSION_HOURS / 24)
