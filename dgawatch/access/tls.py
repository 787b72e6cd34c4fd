"""The certificate with which `serve` speaks TLS."""

import ssl

from models.errors import DgawatchError
from stream.settings import Settings


def check_tls(settings: Settings) -> None:
    if not (settings.tls_cert_file or settings.tls_key_file):
        return
    try:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(settings.tls_cert_file or "", settings.tls_key_file, password="")
    except OSError as error:
        raise DgawatchError(
            f"Cannot use tls_cert_file and tls_key_file ({error}). Give a certificate chain and "
            "its key as PEM files, the key with no passphrase."
        ) from None
