"""The first process in a new network namespace: it hands a listening socket to the test, and then becomes act.

Usage: inside.py DESCRIPTOR IP PORT COMMAND...
"""

import os
import socket
import subprocess
import sys

descriptor, ip, port, *command = sys.argv[1:]
subprocess.run([ip, "link", "set", "lo", "up"], check=True)
routes = subprocess.run([ip, "-oneline", "link", "show", "up"], check=True, capture_output=True, text=True).stdout
if [line.split(": ")[1] for line in routes.splitlines()] != ["lo"]:
    sys.exit(f"act must reach nothing but loopback, and this namespace has:\n{routes}")
with socket.create_server(("127.0.0.1", int(port))) as listener, socket.socket(fileno=int(descriptor)) as test:
    socket.send_fds(test, [b"listener"], [listener.fileno()])
os.execv(command[0], command)
