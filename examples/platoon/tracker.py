import splitbed


class Tracker(splitbed.App):
    def handle(self, state: splitbed.AppState, task: splitbed.AppTask) -> list[int]:
        tracks = [track for track in state.get("tracks", []) if task.number - track["seen"] <= 5]
        ids: list[int] = []
        for found in task.output:
            free = [track for track in tracks if track["label"] == found["label"] and track["id"] not in ids]
            track = min(free, key=lambda track: apart(track, found), default=None)
            if track is None or apart(track, found) > 0.25:
                state["count"] = state.get("count", 0) + 1
                tracks.append(track := {"id": state["count"]})
            track.update(found, seen=task.number)
            ids.append(track["id"])
        state["tracks"] = tracks
        return ids


def apart(one: dict, other: dict) -> float:
    return max(abs(a - b) for a, b in zip(one["box"], other["box"], strict=True))
