"""The connection between a client and the build server. It never uses the network.

On Linux and macOS a server's address is a Unix socket, in a folder that only its owner may enter. On Windows
it is a file in the owner's profile, with the name of a pipe and a random key that both ends must know.
"""

import marshal
import os
import sys

TYPE_CHECKING = False  # The client loads this module, and importing typing or socket would slow it down.
if TYPE_CHECKING:
    from typing import Any

PATIENCE = 5.0
"""How many seconds either end waits for a sign of life from the other."""

if sys.platform == "win32":
    from multiprocessing import AuthenticationError, connection

    class Channel:
        """One end of a connection, which carries tuples of plain values."""

        server = 0
        """At the client's end, the server's process id."""

        def __init__(self, pipe: "Any") -> None:
            self._pipe = pipe

        def send(self, *message: "Any") -> None:
            """Sends a message. Raises OSError if the other end has gone."""
            self._pipe.send_bytes(marshal.dumps(message))

        def receive(self, seconds: float = PATIENCE) -> "Any":
            """Returns the next message. Raises TimeoutError, or another OSError if the other end has gone."""
            # In short waits, or Windows would not let Ctrl-C in.
            if not any(self._pipe.poll(0.1) for _ in range(round(seconds * 10))):
                raise TimeoutError
            try:
                return marshal.loads(self._pipe.recv_bytes())
            except EOFError:
                raise ConnectionResetError from None

        def close(self) -> None:
            """Closes this end."""
            self._pipe.close()

    def connect(address: str) -> Channel:
        """Connects to a server. Raises FileNotFoundError if there is none, or another OSError."""
        with open(address, encoding="latin-1") as file:
            name, key, server = [*file.read().split(), "", "", ""][:3]
        if not server.isdecimal():
            raise FileNotFoundError(address)
        try:
            pipe = connection.Client(name, "AF_PIPE")
        except FileNotFoundError:
            # The next server could not replace this file while a waiting client has it open.
            os.remove(address)
            raise
        try:
            # Anybody could have made a pipe with a dead server's name.
            if not pipe.poll(PATIENCE):
                raise AuthenticationError
            connection.answer_challenge(pipe, key.encode())
            connection.deliver_challenge(pipe, key.encode())
        except (AuthenticationError, EOFError):
            pipe.close()
            os.remove(address)
            raise FileNotFoundError(address) from None
        channel = Channel(pipe)
        channel.server = int(server)
        return channel

    class Listener:
        """Accepts connections, for a server whose address is the new file `path`."""

        def __init__(self, path: str) -> None:
            name, self._key = rf"\\.\pipe\shader-assets-{os.urandom(16).hex()}", os.urandom(32).hex()
            self._listener = connection.Listener(name, "AF_PIPE")
            with open(path, "w", encoding="latin-1") as file:
                file.write(f"{name} {self._key} {os.getpid()}")

        def accept(self) -> Channel:
            """Waits for a client, and returns the connection to it."""
            return Channel(self._listener.accept())

        def admit(self, channel: Channel) -> None:
            """Raises OSError unless the client at a new connection is the server's owner."""
            try:
                connection.deliver_challenge(channel._pipe, self._key.encode())
                connection.answer_challenge(channel._pipe, self._key.encode())
            except (AuthenticationError, EOFError):
                raise PermissionError from None

else:
    import _socket

    class Channel:
        """One end of a connection, which carries tuples of plain values."""

        server = 0
        """At the client's end, the server's process id."""

        def __init__(self, socket: _socket.socket) -> None:
            self._socket, self._unread = socket, bytearray()
            # A time limit belongs to the object, and one thread may send while another receives.
            self._sender = _socket.socket(fileno=os.dup(socket.fileno()))
            self._sender.settimeout(PATIENCE)

        def send(self, *message: "Any") -> None:
            """Sends a message. Raises OSError if the other end has gone, or does not take it in time."""
            data = marshal.dumps(message)
            try:
                self._sender.sendall(len(data).to_bytes(8) + data)
            except TimeoutError:
                # After half a message, the other end would wait for the rest and take later ones for it.
                self._sender.shutdown(_socket.SHUT_RDWR)
                raise

        def receive(self, seconds: float = PATIENCE) -> "Any":
            """Returns the next message. Raises TimeoutError, or another OSError if the other end has gone."""
            self._socket.settimeout(seconds)
            while len(self._unread) < (end := 8 + int.from_bytes(self._unread[:8])):
                if not (data := self._socket.recv(2**16)):
                    raise ConnectionResetError
                self._unread += data
            message = marshal.loads(self._unread[8:end])
            del self._unread[:end]
            return message

        def close(self) -> None:
            """Closes this end."""
            self._sender.close()
            self._socket.close()

    def connect(address: str) -> Channel:
        """Connects to a server. Raises FileNotFoundError if there is none, or another OSError."""
        channel = Channel(socket := _socket.socket(_socket.AF_UNIX))
        try:
            socket.settimeout(PATIENCE)
            socket.connect(address)
            # SO_PEERCRED starts with the process id. macOS has LOCAL_PEERPID for it.
            option = (_socket.SOL_SOCKET, _socket.SO_PEERCRED) if sys.platform == "linux" else (0, 2)
            channel.server = int.from_bytes(socket.getsockopt(*option, 12)[:4], sys.byteorder)
        except OSError as error:
            channel.close()
            raise FileNotFoundError(address) if isinstance(error, ConnectionRefusedError) else error from None
        return channel

    class Listener:
        """Accepts connections, for a server whose address is the new file `path`."""

        def __init__(self, path: str) -> None:
            import socket

            self._socket = socket.socket(socket.AF_UNIX)
            self._socket.bind(path)
            os.chmod(path, 0o600)
            self._socket.listen()

        def accept(self) -> Channel:
            """Waits for a client, and returns the connection to it."""
            return Channel(self._socket.accept()[0])

        def admit(self, channel: Channel) -> None:
            """Does nothing, since nobody but the server's owner can reach its socket."""
