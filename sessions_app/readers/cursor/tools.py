"""The names of Cursor's tools, in its editor and in its transcripts."""

from sessions_app.core.tool_calls import ToolNames

_USUAL_NAMES = {
    "bash": "run_terminal_command run_terminal_command_v2",
    "read": "read_file_v2 readfile",
    "edit": "strreplace search_replace edit_file_v2 edit_notebook editnotebook applypatch",
    "grep": "codebase_search semanticsearch ripgrep_raw_search rg glob_file_search list_dir_v2",
    "task": "task_v2",
}
NAMES = ToolNames(
    tools={name: usual for usual, names in _USUAL_NAMES.items() for name in names.split()},
    arguments={"contents": "content", "search_term": "query", "searchTerm": "query"}
    | dict.fromkeys(("glob_pattern", "globPattern"), "pattern")
    | dict.fromkeys(("relativeWorkspacePath", "relative_workspace_path", "targetFile"), "path")
    | dict.fromkeys(("target_directory", "targetDirectory"), "dir_path"),
)
