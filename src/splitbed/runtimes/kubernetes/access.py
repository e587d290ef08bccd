"""Which cluster the user chose, and whether it will take a testbed."""

import json
import os
from collections.abc import Mapping
from http import HTTPStatus

import yaml
from kubernetes import client, config

from splitbed.errors import InputError
from splitbed.runtimes.driver.machine import program_problems
from splitbed.runtimes.kubernetes.cluster import FAILURES, Cluster, explain, status_of

Rights = Mapping[tuple[str, str], str]
"""The verbs for each API group and resource."""

_PROMPT_S = 8
# The first with `uninstall --ignore-not-found`.
_LEAST_HELM = (3, 13)
_UNREADABLE = (config.ConfigException, yaml.YAMLError, OSError, ValueError, TypeError, AttributeError)
# Kubernetes lets a user grant only the rights that they have, so this includes the supervisor's.
# A namespace's admin role has them all.
_RIGHTS = {
    ("", "pods"): "list watch create delete",
    ("", "pods/log"): "get",
    ("", "pods/exec"): "create",
    ("", "pods/portforward"): "get create",
    ("", "services"): "create",
    ("", "secrets"): "get list create",
    ("", "configmaps"): "get create delete",
    ("", "serviceaccounts"): "create",
    ("apps", "deployments"): "list create delete",
    ("rbac.authorization.k8s.io", "roles"): "create",
    ("rbac.authorization.k8s.io", "rolebindings"): "create",
}


def _config_files() -> str:
    return os.environ.get("KUBECONFIG") or "~/.kube/config"


def contexts() -> dict[str, str]:
    """Each context's namespace."""
    try:
        merged = config.kube_config.KubeConfigMerger(_config_files()).config
        found = [entry.value for entry in merged.value["contexts"]] if merged else []
        return {entry["name"]: entry["context"].get("namespace") or "default" for entry in found}
    except (*_UNREADABLE, KeyError) as error:
        raise InputError(f"{_config_files()} is not a usable kubeconfig: {error}") from error


def choose_context(given: str | None) -> str:
    """The current context is never assumed: it is often a cluster that matters.

    Pointing KUBECONFIG at a file that holds one kind or minikube cluster, and nothing else, is a choice too.
    """
    names = list(contexts())
    if not names:
        raise InputError(
            f"there is no Kubernetes cluster in {_config_files()}. Run `make kind-up`, or set KUBECONFIG."
        )
    if given in names:
        return str(given)
    if given is not None:
        raise InputError(f"there is no kube context {given!r}; choose from {', '.join(names)}")
    if os.environ.get("KUBECONFIG") and len(names) == 1 and names[0].startswith(("kind-", "minikube")):
        return names[0]
    raise InputError(f"name the cluster with --context; choose from {', '.join(names)}")


def connect(context: str) -> Cluster:
    configuration = client.Configuration()
    try:
        config.load_kube_config(_config_files(), context, configuration, persist_config=False)
    except _UNREADABLE as error:
        raise InputError(f"the kube context {context} cannot be used: {error}") from error
    return Cluster(configuration, contexts()[context])


def may(cluster: Cluster, verb: str, group: str, resource: str, namespaced: bool = True) -> bool:
    name, _, subresource = resource.partition("/")
    action = {"verb": verb, "group": group, "resource": name, "subresource": subresource}
    body = {"spec": {"resourceAttributes": action | {"namespace": cluster.namespace if namespaced else ""}}}
    review = client.AuthorizationV1Api(cluster.api).create_self_subject_access_review
    return json.loads(cluster.raw(review, body, timeout_s=_PROMPT_S))["status"]["allowed"]


def _check_rights(context: str, rights: Rights) -> None:
    cluster = connect(context)
    try:
        missing = [
            f"{verb} {resource}"
            for (group, resource), verbs in rights.items()
            for verb in verbs.split()
            if not may(cluster, verb, group, resource)
        ]
    except FAILURES as error:
        if status_of(error) in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
            raise InputError(f"the cluster of {context} refuses its credentials; log in again") from error
        raise InputError(
            f"the cluster of {context} does not answer at {cluster.configuration.host} ({explain(error)}). "
            "Start it, or choose another with --context."
        ) from error
    if missing:
        raise InputError(
            f"{context} lacks rights in the namespace {cluster.namespace}: {', '.join(missing)}. "
            "Ask for them, or use a context whose namespace is yours."
        )


def problems(context: str | None, more_rights: Rights | None = None) -> list[str]:
    """Changes nothing in the cluster."""
    found = program_problems("helm", "version", _LEAST_HELM, "See https://helm.sh/docs/intro/install/.")
    try:
        _check_rights(choose_context(context), {**_RIGHTS, **(more_rights or {})})
    except InputError as error:
        found += error.problems
    return found
