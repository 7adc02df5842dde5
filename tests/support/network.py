"""A company's network on loopback: an HTTP proxy, and TLS under a private certificate authority."""

import contextlib
import select
import socket
import ssl
import subprocess
import threading
from socketserver import ThreadingTCPServer


def make_certificate(folder, addresses):
    """The authority's file, and a server's context with a certificate that it signed."""

    def openssl(name, *options):
        key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", f"{name}.key"]
        command = ["openssl", "req", "-x509", "-days", "2", "-subj", f"/CN={name}", "-out", f"{name}.pem"]
        subprocess.run([*command, *key, *options], cwd=folder, check=True, capture_output=True)

    names = "subjectAltName=" + ",".join(f"IP:{address}" for address in addresses)
    openssl("authority", "-addext", "keyUsage=keyCertSign")
    signed = ["-CA", "authority.pem", "-CAkey", "authority.key"]
    openssl("server", *signed, "-addext", names, "-addext", "basicConstraints=CA:FALSE")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "server.pem", folder / "server.key")
    return folder / "authority.pem", context


class Front(ThreadingTCPServer):
    """Pipes each connection to one port of 127.0.0.1, whatever it asks for."""

    daemon_threads = True

    def __init__(self, to_port, host="127.0.0.1", tls=None, tunnel=False):
        super().__init__((host, 0), None)
        self.port, self.address = self.server_address[1], f"{host}:{self.server_address[1]}"
        self.tunnels = []  # the head of each CONNECT request
        self._to_port, self._tls, self._tunnel = to_port, tls, tunnel
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def finish_request(self, near, _):
        with contextlib.suppress(OSError), contextlib.ExitStack() as stack:
            if self._tunnel:
                self.tunnels.append(near.recv(65536).decode())
                near.sendall(b"HTTP/1.1 200 Connection established\r\n\r\n")
            if self._tls:
                near = stack.enter_context(self._tls.wrap_socket(near, server_side=True))
            far = stack.enter_context(socket.create_connection(("127.0.0.1", self._to_port)))
            while data := (source := select.select([near, far], [], [])[0][0]).recv(65536):
                (far if source is near else near).sendall(data)
