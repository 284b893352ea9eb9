"""Certificates that sign themselves."""
import ssl
import subprocess

SETTINGS = "certificate = 'cert.pem'\nprivate_key = 'key.pem'\n"


def make_certificate(directory, address="127.0.0.1"):
    """Writes the files that SETTINGS names, and returns a client's context that trusts them."""
    subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt",
                    "ec_paramgen_curve:P-256", "-nodes", "-days", "1", "-subj", "/CN=broker",
                    "-addext", f"subjectAltName=IP:{address}", "-keyout", "key.pem", "-out",
                    "cert.pem"], cwd=directory, check=True, capture_output=True)
    return ssl.create_default_context(cafile=directory / "cert.pem")
