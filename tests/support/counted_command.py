"""The command line as a script that also notes how each build was done, for `Servers.counts`.

Each build adds a word to the file that the variable BUILD_LOG names: "kept" if a server did it with the plan
of an earlier build, "planned" if a server planned afresh, and "alone" if no server would do it.
"""

import os
import sys

from shader_assets import cli
from shader_assets.server import address, client


def note(word):
    with open(os.environ["BUILD_LOG"], "a") as log:
        log.write(f"{word}\n")


def be_client():
    """Runs the command line, which starts this script as its server."""
    hand_over = client.hand_over

    def noting_refusals(arguments):
        if (status := hand_over(arguments)) is None and address.wants_server(arguments):
            note("alone")
        return status

    client.hand_over = noting_refusals
    client._START = f"import sys; sys.path[:] = sys.argv[2:]; exec(open({__file__!r}).read())"
    cli.main()


def be_server():
    """Runs the server. Like the real one, it loads the builder only once it listens."""
    from shader_assets.server.main import Server

    run, answers = Server.run, []

    def noting_builds(server, command):
        from shader_assets.rebuilder import Rebuilder

        def keeps_plan(rebuilder, changed, decide=Rebuilder.keeps_plan):
            answers.append(decide(rebuilder, changed))
            return answers[-1]

        def noted(*arguments):
            answers.clear()
            status = command(*arguments)
            if not server._is_ending:
                note("kept" if any(answers) else "planned")
            return status

        Rebuilder.keeps_plan = keeps_plan
        run(server, noted)

    Server.run = noting_builds
    cli.serve(sys.argv[1])


if sys.argv[0] == "-c":
    be_server()
else:
    be_client()
