# Targets: `web` (no torch; also the worker and the scheduler) and `scoring`.
FROM python:3.11-slim-bookworm AS build-web
RUN python -m venv /opt/pairlab
ENV PATH=/opt/pairlab/bin:$PATH PIP_NO_CACHE_DIR=1 PIP_CONSTRAINT=/source/requirements.lock
COPY . /source
RUN pip install "/source[heic,postgres,s3]"

FROM build-web AS build-scoring
# `cpu` leaves out about 5 GB of CUDA libraries. `cuda` runs on a GPU or without one.
ARG DEVICE=cpu
RUN if [ "$DEVICE" = cpu ]; then pip install --no-deps --index-url https://download.pytorch.org/whl/cpu torch torchvision; fi
RUN pip install "/source[scoring]"
# The public-domain landmark model, kept outside the data volume.
RUN XDG_CACHE_HOME=/opt/pairlab/cache python -m inference.landmarks

FROM python:3.11-slim-bookworm AS base
RUN useradd --uid 10001 --create-home --home-dir /data pairlab
ENV PATH=/opt/pairlab/bin:$PATH PAIRLAB_HOME=/data HF_HOME=/data/weights PYTHONUNBUFFERED=1
WORKDIR /data

FROM base AS scoring
ENV PAIRLAB_LANDMARKS=/opt/pairlab/cache/pairlab/shape_predictor_5_face_landmarks.dat
COPY --from=build-scoring /opt/pairlab /opt/pairlab
USER pairlab
CMD ["pairlab", "serve", "--only", "scoring"]

FROM base AS web
COPY --from=build-web /opt/pairlab /opt/pairlab
USER pairlab
EXPOSE 8000
CMD ["pairlab", "serve", "--only", "web", "--host", "0.0.0.0"]
