# For `MEMSTREAM_TEST_STACK=external` alone. Any user of the machine can then read every memory.
services:
  milvus:
    ports:
      - 127.0.0.1:19530:19530
  s3:
    ports:
      - 127.0.0.1:9000:9000
