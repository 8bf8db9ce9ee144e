FROM python:3.14-slim

ARG TORCH_INDEX=https://download.pytorch.org/whl/cpu
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1

WORKDIR /src
COPY requirements.txt .
# A compiler is there only while pip runs, for scikit-survival, which has no wheel for Linux on ARM.
RUN apt-get update && apt-get install -y --no-install-recommends g++ \
    && pip install --no-deps --index-url "$TORCH_INDEX" "$(grep ^torch== requirements.txt)" \
    && pip install --no-deps -r requirements.txt \
    && apt-get purge -y --auto-remove g++ && rm -rf /var/lib/apt/lists/*

COPY pyproject.toml README.md LICENSE ./
COPY yatsurv_core yatsurv_core
COPY app app
RUN pip install --no-deps . && useradd --create-home --uid 1000 yatsurv

USER yatsurv
WORKDIR /home/yatsurv
EXPOSE 8501
HEALTHCHECK --interval=30s --timeout=5s --start-period=30s \
    CMD ["python", "-c", "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8501/_stcore/health', timeout=4)"]

# Inside the container it must listen on every address. Publish the port on 127.0.0.1 only.
ENTRYPOINT ["yatsurv"]
CMD ["--host", "0.0.0.0", "--port", "8501", "--no-browser"]
