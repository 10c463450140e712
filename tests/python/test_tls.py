import gridsnip
import pytest
from servers import real_server


def tls_server(certificate, key, client_ca=None):
    mutual = ["--tls-client-ca", client_ca] if client_ca else []
    return real_server("--tls-certificate", certificate, "--tls-key", key, *mutual)


def test_the_server_is_verified(connect, pem):
    with tls_server(pem / "server.crt", pem / "server.key") as address:
        ca = pem / "ca.crt"
        for form in [ca, str(ca), ca.read_bytes(), ca.read_text()]:
            assert connect(address, ca=form).info().device.startswith("cpu")
        for options in [{}, {"tls": True}, {"ca": pem / "stranger.crt"}]:
            with pytest.raises(gridsnip.Unavailable, match="TLS"):
                connect(address, **options).info()


def test_the_client_is_verified(connect, pem):
    def identity(name):
        return {"certificate": pem / f"{name}.crt", "key": pem / f"{name}.key"}

    ca = pem / "ca.crt"
    with tls_server(pem / "server.crt", pem / "server.key", ca) as address:
        assert connect(address, ca=ca, **identity("client")).info().device.startswith("cpu")
        for options in [{}, identity("stranger")]:
            with pytest.raises(gridsnip.Unavailable):
                connect(address, ca=ca, **options).info()


def test_mistakes_are_named(pem):
    with pytest.raises(ValueError, match="both `certificate` and `key`"):
        gridsnip.Client(key=pem / "client.key")
    with pytest.raises(ValueError, match="`key` holds no private key"):
        gridsnip.Client(certificate=pem / "client.key", key=pem / "client.crt")
    with pytest.raises(FileNotFoundError, match="missing.crt"):
        gridsnip.Client(ca=pem / "missing.crt")
