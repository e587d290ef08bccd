import splitbed


class MyApp(splitbed.App):
    """Counts a UE's tasks, and remembers its last ten outputs."""

    def handle(self, state: splitbed.AppState, task: splitbed.AppTask) -> dict[str, object]:
        state["seen"] = state.get("seen", 0) + 1
        state["recent"] = [*state.get("recent", [])[-9:], task.output]
        return {"seen": state["seen"]}
