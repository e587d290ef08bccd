# These targets act only on the kind cluster or minikube profile named here, never on the current kube context.
CLUSTER ?= splitbed
SCENARIO ?= demo
# Locust is the only load, unless you leave this out.
UP_FLAGS ?= --set workload.arrivals=external
CLUSTER_SCRIPT = BIN='$(BIN)' IMAGE='$(IMAGE)' CLUSTER='$(CLUSTER)' k8s/cluster

.PHONY: kind-up minikube-up down manifests test-kind

kind-up minikube-up: setup
	@$(CLUSTER_SCRIPT) check $(@:-up=)
	@docker image inspect $(IMAGE) >/dev/null 2>&1 || $(MAKE) image
	@$(CLUSTER_SCRIPT) up $(@:-up=) '$(SCENARIO)' $(UP_FLAGS)

kind-up: ## Start a three-node kind cluster with a testbed on it

minikube-up: ## The same on a one-node minikube

down: setup-run ## Save that testbed's results, and delete its cluster
	@$(CLUSTER_SCRIPT) down

manifests: setup-run ## Generate the chart's files/ and k8s/splitbed.yaml again
	$(BIN)/python k8s/generate.py

test-kind: setup ## Test the chart and the k8s runtime on kind, after `make image`
	SPLITBED_IMAGE=$(IMAGE) $(BIN)/pytest -m 'kind $(EXCEPT)' --durations=8
