# Flink's image with ckpt as its S3 plugin. After ci/portable, at the top of the sources:
#
#   docker build --file packaging/containers/flink.Containerfile --tag flink-ckpt build-portable

ARG FLINK_IMAGE=flink:2.2.0
FROM $FLINK_IMAGE
COPY --chown=flink:flink ckpt-flink.jar /opt/flink/plugins/ckpt/
# The container then needs no folder that is both writable and executable.
RUN java -cp /opt/flink/plugins/ckpt/ckpt-flink.jar ckpt.binding.NativeCode
