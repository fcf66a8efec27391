# This file has never been built. It only calls the set-up script.
#
#   docker build -t saccade .
#   docker build -t saccade-cuda --build-arg SETUP_FLAGS=--cuda .    # run it with --gpus all
FROM rust:1.95-bookworm
ARG SETUP_FLAGS=
ENV SACCADE_HOME=/opt/saccade-home PATH=/opt/saccade/target/release:$PATH
COPY . /opt/saccade
RUN /opt/saccade/scripts/setup $SETUP_FLAGS
WORKDIR /data
CMD ["saccade-lab", "--help"]
