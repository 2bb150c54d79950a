"""Health, signing in, users and tokens."""

from fastapi import APIRouter, HTTPException, Request, Response

from spectrail.api.bodies import Body, Reasoned
from spectrail.api.http.guard import Admin, Viewer
from spectrail.api.http.responses import json_response
from spectrail.errors import AccessError, TooManyAttemptsError
from spectrail.workflows.access.tokens import TOKEN_DAYS, NewToken, TokenSummary
from spectrail.workflows.access.users import UserSummary, unlock

router = APIRouter(tags=["access"])


class TokenRequest(Body):
    user: str
    role: str
    days: float = TOKEN_DAYS


class SignInRequest(Body):
    user: str
    password: str


class UserRequest(Body):
    name: str
    role: str
    password: str


class UserChange(Body):
    role: str | None = None
    password: str | None = None


class PasswordChange(Body):
    password: str
    new_password: str


@router.get("/health")
async def health() -> dict[str, str]:
    return {"status": "ok"}


@router.post("/tokens", response_model=NewToken, status_code=201)
def create_token(workspace: Admin, body: TokenRequest) -> Response:
    return json_response(workspace.create_token(**body.model_dump()), 201)


@router.get("/tokens", response_model=list[TokenSummary])
def list_tokens(workspace: Admin) -> Response:
    return json_response(workspace.list_tokens())


@router.delete("/tokens/{id}", response_model=TokenSummary)
def revoke_token(workspace: Admin, id: str) -> Response:
    return json_response(workspace.revoke_token(id))


@router.post("/sessions", response_model=NewToken, status_code=201)
def sign_in(request: Request, body: SignInRequest) -> Response:
    """Exchange a password for a token that lasts 12 hours."""
    try:
        return json_response(request.app.state.workspace.sign_in(body.user, body.password), 201)
    except TooManyAttemptsError:
        raise
    except AccessError as error:
        raise HTTPException(401, str(error), {"WWW-Authenticate": "Bearer"}) from None


@router.put("/password", response_model=UserSummary)
def change_own_password(workspace: Viewer, body: PasswordChange) -> Response:
    """Choose a password that no admin knows."""
    user, _ = unlock(workspace, workspace.user, body.password)
    return json_response(workspace.change_user(user.id, password=body.new_password))


@router.post("/users", response_model=UserSummary, status_code=201)
def add_user(workspace: Admin, body: UserRequest) -> Response:
    return json_response(workspace.add_user(**body.model_dump()), 201)


@router.get("/users", response_model=list[UserSummary])
def list_users(workspace: Admin) -> Response:
    return json_response(workspace.list_users())


@router.patch("/users/{name:path}", response_model=UserSummary)
def change_user(workspace: Admin, name: str, body: UserChange) -> Response:
    return json_response(workspace.change_user(name, **body.model_dump()))


@router.post("/users/{name:path}/removal", response_model=UserSummary)
def remove_user(workspace: Admin, name: str, body: Reasoned) -> Response:
    return json_response(workspace.remove_user(name, reason=body.reason))
