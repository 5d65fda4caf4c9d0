"""Replies that share an HTTP/2 connection, from a server that cuts them into frames as the API server can."""
import json
import socket
import ssl
import time

from sandbox import pki

DATA, HEADERS, SETTINGS = 0, 1, 4
END_STREAM, END_HEADERS = 1, 4
STATUS_200 = b"\x88"  # an entry of HPACK's static table
PREFACE_SIZE = 24


def frame(kind, flags, stream, payload=b""):
    return len(payload).to_bytes(3, "big") + bytes([kind, flags]) + stream.to_bytes(4, "big") + payload


def reply(stream, size):
    """The API server's frames hold 4 KiB, and the last one also ends the stream."""
    body = json.dumps({"kind": "ConfigMap", "metadata": {"name": "web"}}).encode().ljust(size)
    return frame(HEADERS, END_HEADERS, stream, STATUS_200) + b"".join(
        frame(DATA, END_STREAM * (at + 4096 >= size), stream, body[at:at + 4096]) for at in range(0, size, 4096))


def next_request(incoming):
    while True:
        head = incoming.read(9)
        incoming.read(int.from_bytes(head[:3], "big"))
        if head[3] == HEADERS:
            return int.from_bytes(head[5:], "big")


def test_a_reply_that_arrives_behind_another_ends_without_further_traffic(flowrun, tmp_path):
    """With its head, the second reply is a little larger than the buffer that libcurl has by default."""
    ca = pki.authority("ca")
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(ca.issue("server", hosts=["127.0.0.1"]).save(tmp_path / "server.pem"))
    tls.set_alpn_protocols(["h2"])
    (tmp_path / "two.graph").write_text("".join(
        f"task {name}: WaitFor\n  target = seed\n  kind = ConfigMap\n  namespace = {name}\n  name = web\n"
        "  condition = exists\n" for name in ("first", "second")))

    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(60)
        kubeconfig = pki.write_kubeconfig(tmp_path / "kubeconfig", f"https://127.0.0.1:{listener.getsockname()[1]}",
                                          ca.certificate, {"token": "any"})
        run = flowrun.start("run", "two.graph", "--kubeconfig", kubeconfig, "-v")
        connection = tls.wrap_socket(listener.accept()[0], server_side=True)
        with connection, connection.makefile("rb") as incoming:
            incoming.read(PREFACE_SIZE)
            connection.sendall(frame(SETTINGS, 0, 0))
            first, second = next_request(incoming), next_request(incoming)
            time.sleep(0.1)  # so that the first request is the next to read
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_CORK, 1)
            connection.sendall(reply(first, 100) + reply(second, 16_384))
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_CORK, 0)
            assert "silent" not in run.finish(timeout=60).stderr
