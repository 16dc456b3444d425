# MinIO publishes no images any more, so this is the package that the tests run.
FROM mambaorg/micromamba:2.3.3

RUN micromamba install --yes --name base --override-channels --channel conda-forge \
    minio-server=2025.01.20.14.49.07 curl && micromamba clean --all --yes
ENV PATH=/opt/conda/bin:$PATH
# A new volume belongs to root.
USER root
COPY start-minio /usr/local/bin/
ENTRYPOINT ["sh", "/usr/local/bin/start-minio"]
