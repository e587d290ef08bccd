# docker build -t splitbed-tally:1 examples/container
# Any Debian image will do for compiling.
ARG BASE_IMAGE=debian:bookworm-slim

FROM ${BASE_IMAGE} AS build
USER root
SHELL ["/bin/sh", "-ec"]
RUN apt-get update -qq; apt-get install -y -qq --no-install-recommends gcc libc6-dev >/dev/null
COPY tally.c /
# Further state for each UE, to see what a larger one costs.
ARG EXTRA_STATE_BYTES=0
RUN gcc -O2 -Wall -Werror -static -pthread -DEXTRA_STATE_BYTES="$EXTRA_STATE_BYTES" -o /tally /tally.c

FROM scratch
COPY --from=build /tally /tally
EXPOSE 8000
ENTRYPOINT ["/tally"]
