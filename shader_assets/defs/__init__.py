"""Presents a shader project to Dagster, the orchestrator whose web UI shows and reruns builds.

It translates the plan's steps, and holds no shader logic. docs/reference/dagster.md is the user's view.
Each folder imports only those after it:

`dev` starts the server, and `warm` its runs' processes. `sensor` requests runs when something has changed.
`runs` builds, and reports to Dagster. `pages` makes what the UI shows, and `history` reads and writes
Dagster's event log. `assets` says which assets there are.
"""

from shader_assets.defs.component import ShaderProjectComponent
from shader_assets.defs.definitions import build_definitions
from shader_assets.defs.project import ShaderProject
from shader_assets.defs.translator import ShaderAsset, ShaderTranslator

__all__ = ["ShaderAsset", "ShaderProject", "ShaderProjectComponent", "ShaderTranslator", "build_definitions"]
