# From the repository's root: docker build -t topology-streams -f deploy/Dockerfile .
ARG BASE=python:3.14-slim

FROM ${BASE} AS build
ARG EXTRAS=all
COPY . /source
RUN python -m venv /opt/topology && /opt/topology/bin/pip install --no-cache-dir "/source[${EXTRAS}]"

FROM ${BASE}
COPY --from=build /opt/topology /opt/topology
RUN useradd --uid 10001 --create-home --home-dir /var/lib/topology topology
ENV PATH=/opt/topology/bin:${PATH} TOPOLOGY_HOME=/var/lib/topology PYTHONUNBUFFERED=1
# A number, so that Kubernetes can tell that it is not root.
USER 10001:10001
WORKDIR /var/lib/topology
EXPOSE 6627 9000
ENTRYPOINT ["topology"]
CMD ["pool", "--host", "0.0.0.0"]
