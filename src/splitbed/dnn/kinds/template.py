"""A kind of workload. Name it in a scenario with `workload: {kind: my_workload.py:MyWorkload}`."""

import splitbed


class MyWorkload(splitbed.WorkloadKind):
    """The five likeliest classes. For inputs that are not images, set `suffixes` and define `load`."""

    def finish(self, outputs: splitbed.Outputs) -> list[str]:
        scores = outputs["logits" if "logits" in outputs else next(iter(outputs))].ravel()
        return [self.classes[index] for index in scores.argsort()[::-1][:5]]

    def score(self, output: list[str], sample: splitbed.Sample) -> float | None:
        return None if sample.truth is None else float(sample.truth in output)

    def agreement(self, output: list[str], whole: list[str]) -> float:
        return len(set(output) & set(whole)) / len(set(whole))
