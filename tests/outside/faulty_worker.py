"""Relays a real worker's conversation, but breaks it off at some of the requests to run.

Usage: faulty_worker.py FAULT WHEN COMMAND... Each request to run adds a line to runs.log. WHEN is
"always", or the numbers of the lines at which the fault comes.
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

fault, when, *command = sys.argv[1:]
worker = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)


def read(stream):
    line = stream.readline()
    if not line:
        sys.exit()
    fields = json.loads(line)
    return fields, stream.read(sum(fields.get("blobs", [])))


def write(stream, fields, blobs):
    stream.write(json.dumps(fields).encode() + b"\n" + blobs)
    stream.flush()


def is_due(request):
    if request["op"] != "run":
        return False
    with Path("runs.log").open("a") as log:
        print(request["repeats"], file=log)
    return when == "always" or str(len(Path("runs.log").read_text().split())) in when.split(",")


while True:
    request, blobs = read(sys.stdin.buffer)
    due = is_due(request)
    write(worker.stdin, request, blobs)
    reply, blobs = read(worker.stdout)
    if due:
        print("the device is on fire", file=sys.stderr, flush=True)
        if fault == "crash":
            os.kill(os.getpid(), 9)
        elif fault == "hang":
            time.sleep(1000)
        elif fault == "rubbish":
            print("Segmentation fault\x1b[2J", flush=True)
        elif fault == "wrong-size":
            reply["tensors"][0]["shape"].append(2)
        elif fault == "no-times":
            del reply["seconds"]
        elif fault == "cut-short":
            write(sys.stdout.buffer, reply, blobs[:-1])
            sys.exit(1)
    write(sys.stdout.buffer, reply, blobs)
