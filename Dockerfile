FROM python:3.14-slim

ARG EXTRAS=""
COPY . /source
RUN pip install --no-cache-dir --constraint /source/constraints.txt "/source${EXTRAS:+[$EXTRAS]}" \
    && rm -r /source \
    && python -m models.engine.running \
    && groupadd --gid 10001 dgawatch \
    && useradd --uid 10001 --gid 10001 --create-home dgawatch \
    && install --directory --owner dgawatch --group dgawatch /data /provisioning

USER dgawatch
ENV DGAWATCH_DATA_DIR=/data PYTHONUNBUFFERED=1
ENTRYPOINT ["dgawatch"]
