"""Who may connect over OPC UA, and the server's certificate."""

import asyncio
import ipaddress
import os
import secrets
import socket
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from asyncua import ua
from asyncua.crypto import cert_gen
from asyncua.crypto.permission_rules import SimpleRoleRuleset, User, UserRole
from asyncua.server.internal_server import InternalServer
from asyncua.server.internal_session import InternalSession
from asyncua.server.user_managers import UserManager
from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding

from spectrail.errors import AccessError, SpectrailError
from spectrail.workflows.access.tokens import authenticate
from spectrail.workflows.access.users import unlock
from spectrail.workflows.session import Session
from spectrail.workflows.views.records import User as StoredUser

CERTIFICATE_DAYS = 3650

_CHANGES = {
    ua.NodeId(ua.Int32(ua.ObjectIds.WriteRequest_Encoding_DefaultBinary)),
    ua.NodeId(ua.Int32(ua.ObjectIds.CallRequest_Encoding_DefaultBinary)),
}


@dataclass(kw_only=True)
class _Caller(User):
    check: Callable[[], object]


class _Callers(UserManager):
    def __init__(self, workspace: Session) -> None:
        self._workspace = workspace

    async def get_user(
        self,
        iserver: InternalServer,
        username: str | None = None,
        password: str | None = None,
        certificate: Any = None,
    ) -> User | None:
        # An open channel exists for discovery, and it alone has no certificate.
        if not (certificate and password):
            return None
        try:
            return await asyncio.to_thread(self._identify, username or "", password)
        except SpectrailError:
            return None

    def _identify(self, name: str, secret: str) -> _Caller:
        workspace = self._workspace

        def check_token() -> str:
            return authenticate(workspace, secret).user

        try:
            return _Caller(role=UserRole.User, name=check_token(), check=check_token)
        except AccessError:
            user, _ = unlock(workspace, name, secret)

        def check_user() -> None:
            now = workspace.records.current(StoredUser, user.id)
            if not now or now.public_key != user.public_key:
                raise AccessError("The user was removed, or has a new password.")

        return _Caller(role=UserRole.User, name=user.id, check=check_user)


class ReadOnly(SimpleRoleRuleset):
    """Checks the caller on every request, so that revoking ends an open session too."""

    def check_validity(self, user: User, action_type_id: ua.NodeId, body: Any) -> bool:
        if not isinstance(user, _Caller) or action_type_id in _CHANGES:
            return False
        try:
            user.check()
        except SpectrailError:
            return False
        return bool(super().check_validity(user, action_type_id, body))  # type: ignore[no-untyped-call]


class GuardedServer(InternalServer):
    def __init__(self, workspace: Session) -> None:
        super().__init__(user_manager=_Callers(workspace))

    def register_external_session(self, session: InternalSession) -> None:
        # The library numbers its sessions in turn, and this token lets a client resume one.
        session.auth_token = ua.ByteStringNodeId(ua.ByteString(secrets.token_bytes(32)))
        super().register_external_session(session)


def own_certificate(folder: Path, host: str) -> tuple[Path, Path]:
    """Return this machine's certificate and key for an address, which are made on first use."""
    machine = socket.gethostname()
    stem = f"{machine}-{host}".replace(":", "_").replace(os.sep, "_")
    certificate, key_file = folder / f"{stem}.der", folder / f"{stem}.pem"
    if certificate.exists() and key_file.exists():
        return certificate, key_file
    names: list[x509.GeneralName] = [
        x509.UniformResourceIdentifier(f"urn:{machine}:spectrail"),
        x509.DNSName(machine),
    ]
    try:
        names.append(x509.IPAddress(ipaddress.ip_address(host)))
    except ValueError:
        names.append(x509.DNSName(host))
    key, uses = cert_gen.generate_private_key(), [x509.oid.ExtendedKeyUsageOID.SERVER_AUTH]
    signed = cert_gen.generate_self_signed_app_certificate(
        key, "Spectrail", {}, names, uses, CERTIFICATE_DAYS
    )
    folder.mkdir(mode=0o700, exist_ok=True)
    key_file.touch(mode=0o600)
    key_file.write_bytes(cert_gen.dump_private_key_as_pem(key))
    certificate.write_bytes(signed.public_bytes(Encoding.DER))
    return certificate, key_file
