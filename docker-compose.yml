# Generated from the demo scenario by `make compose`. Do not edit.
# After `make image`, `docker compose up` runs it until Ctrl-C, and results go to runs/compose/.
# See docs/docker.md.
x-confined: &confined
  image: ${SPLITBED_IMAGE:-splitbed:dev}
  pull_policy: never
  user: 10001:10001
  cap_drop: [ALL]
  dns: [127.0.0.1]
  logging:
    driver: json-file
    options:
      max-size: 20m
      max-file: '2'
x-environment: &environment
  OMP_NUM_THREADS: '1'
  OPENBLAS_NUM_THREADS: '1'
  MKL_NUM_THREADS: '1'
  SPLITBED_RUNTIME: compose
  SPLITBED_BUNDLE: /bundle
  SPLITBED_REDIS_HOST: redis
  SPLITBED_REDIS_PORT: '6379'
  SPLITBED_REDIS_PASSWORD_FILE: /secrets/redis-password
  SPLITBED_TOKEN_FILE: /secrets/token
  SPLITBED_BIND_HOST: 0.0.0.0
  SPLITBED_HEALTH_PORT: '8001'
  SPLITBED_ENDLESS: ${SPLITBED_ENDLESS:-1}
  SPLITBED_SUPERVISED: '0'
services:
  setup:
    <<: *confined
    security_opt: ['no-new-privileges:true']
    init: true
    entrypoint:
    - sh
    - -ec
    - |
      test -z "$$(ls /data)" || exit 0
      find /bundle -mindepth 1 -delete
      splitbed bundle demo --out /bundle $$SPLITBED_BUNDLE_OPTIONS
      python -m splitbed.runtimes.docker.volumes
    environment:
      SPLITBED_BUNDLE_OPTIONS: ${SPLITBED_BUNDLE_OPTIONS:-}
      HF_HUB_OFFLINE: '1'
    volumes: ['bundle:/bundle', 'secrets:/secrets', 'data:/data:ro,nocopy']
  results-folder:
    <<: *confined
    security_opt: ['no-new-privileges:true']
    init: true
    entrypoint:
    - sh
    - -ec
    - |
      test "$$(stat -c %u /runs)" != 0 || chown --reference /project-file /runs
      install -d -m 2775 -o 10001 -g "$$(stat -c %g /project-file)" /runs/compose
    user: 0:0
    cap_add: [CHOWN, DAC_OVERRIDE, FOWNER, FSETID]
    volumes: ['./runs:/runs', './docker-compose.yml:/project-file:ro']
  collector:
    <<: *confined
    security_opt: ['no-new-privileges:true']
    init: true
    entrypoint:
    - sh
    - -ec
    - |
      umask 002
      exec splitbed collect --out /runs/compose/demo-$$(date +%Y%m%d-%H%M%S)
    environment:
      SPLITBED_URL: http://controller:8000
      SPLITBED_TOKEN_FILE: /secrets/token
    volumes: ['secrets:/secrets:ro,nocopy', './runs/compose:/runs/compose']
    depends_on:
      results-folder:
        condition: service_completed_successfully
      redis:
        condition: service_started
      controller:
        condition: service_started
      ue:
        condition: service_started
      agent-partition:
        condition: service_started
      agent-offload:
        condition: service_started
      agent-migration:
        condition: service_started
      net-edge-a:
        condition: service_started
      net-edge-b:
        condition: service_started
      net-hop-1:
        condition: service_started
      net-cloud:
        condition: service_started
      worker-edge-a:
        condition: service_started
      worker-edge-b:
        condition: service_started
      worker-hop-1:
        condition: service_started
      worker-cloud:
        condition: service_started
      service-edge-a-1:
        condition: service_started
      service-edge-a-2:
        condition: service_started
      service-edge-a-3:
        condition: service_started
      service-edge-a-4:
        condition: service_started
      service-edge-b-1:
        condition: service_started
      service-edge-b-2:
        condition: service_started
      service-edge-b-3:
        condition: service_started
      service-edge-b-4:
        condition: service_started
      prometheus:
        condition: service_started
    stop_grace_period: 1m
  redis:
    <<: *confined
    image: ${SPLITBED_REDIS_IMAGE:-splitbed:dev}
    entrypoint: [redis-server, /secrets/redis.conf, --bind, 0.0.0.0, --port, '6379', --dir, /data, --appendonly,
      'yes', --appendfsync, 'no', --save, '', --loglevel, warning]
    volumes: ['secrets:/secrets:ro,nocopy', 'data:/data:rw,nocopy']
    security_opt: [no-new-privileges=true]
    restart: unless-stopped
    depends_on:
      setup:
        condition: service_completed_successfully
  controller:
    <<: *confined
    entrypoint: [python, -P, -m, splitbed.services, controller]
    environment:
      <<: *environment
      SPLITBED_API_PORT: '8000'
      SPLITBED_UNIT: controller
      SPLITBED_NODE: ''
      SPLITBED_URL: http://127.0.0.1:8000
    volumes: ['bundle:/bundle:ro,nocopy', 'secrets:/secrets:ro,nocopy', 'data:/data:ro,nocopy']
    ports: ['127.0.0.1:${SPLITBED_CONSOLE_PORT:-8000}:8000']
    security_opt: [no-new-privileges=true]
    restart: unless-stopped
    depends_on:
      setup:
        condition: service_completed_successfully
  ue:
    <<: *confined
    entrypoint: [python, -P, -m, splitbed.services, ue]
    environment:
      <<: *environment
      SPLITBED_API_PORT: '8000'
      SPLITBED_UNIT: ue
      SPLITBED_NODE: ''
    volumes: ['bundle:/bundle:ro,nocopy', 'secrets:/secrets:ro,nocopy']
    ports: ['127.0.0.1:${SPLITBED_GATEWAY_PORT:-8080}:8000']
    cpu_period: 100000
    cpu_quota: 240000
    security_opt: [no-new-privileges=true]
    restart: unless-stopped
    depends_on:
      setup:
        condition: service_completed_successfully
  agent-partition:
    <<: *confined
    entrypoint: [python, -P, -m, splitbed.runtimes.driver.watchdog, --processes=128, --threads=2048, --log-mb=10,
      --, python, -P, -m, splitbed.services, agent]
    environment:
      <<: *environment
      SPLITBED_UNIT: agent-partition
      SPLITBED_NODE: ''
    volumes: ['bundle:/bundle:ro,nocopy', 'secrets:/secrets:ro,nocopy']
    mem_limit: ${SPLITBED_AGENT_MEMORY_MIB:-2048}m
    memswap_limit: ${SPLITBED_AGENT_MEMORY_MIB:-2048}m
    pids_limit: 2048
    security_opt: [no-new-privileges=true]
    restart: unless-stopped
    depends_on:
      setup:
        condition: service_completed_successfully
  agent-offload:
    <<: *confined
    entrypoint: [python, -P, -m, splitbed.runtimes.driver.watchdog, --processes=128, --threads=2048, --log-mb=10,
      --, python, -P, -m, splitbed.services, agent]
    environment:
      <<: *environment
      SPLITBED_UNIT: agent-offload
      SPLITBED_NODE: ''
    volumes: ['bundle:/bundle:ro,nocopy', 'secrets:/secrets:ro,nocopy']
    mem_limit: ${SPLITBED_AGENT_MEMORY_MIB:-2048}m
    memswap_limit: ${SPLITBED_AGENT_MEMORY_MIB:-2048}m
    pids_limit: 2048
    security_opt: [no-new-privileges=true]
    restart: unless-stopped
    depends_on:
      setup:
        condition: service_completed_successfully
  agent-migration:
    <<: *confined
    entrypoint: [python, -P, -m, splitbed.runtimes.driver.watchdog, --processes=128, --threads=2048, --log-mb=10,
      --, python, -P, -m, splitbed.services, agent]
    environment:
      <<: *environment
      SPLITBED_UNIT: agent-migration
      SPLITBED_NODE: ''
    volumes: ['bundle:/bundle:ro,nocopy', 'secrets:/secrets:ro,nocopy']
    mem_limit: ${SPLITBED_AGENT_MEMORY_MIB:-2048}m
    memswap_limit: ${SPLITBED_AGENT_MEMORY_MIB:-2048}m
    pids_limit: 2048
    security_opt: [no-new-privileges=true]
    restart: unless-stopped
    depends_on:
      setup:
        condition: service_completed_successfully
  net-edge-a:
    <<: *confined
    entrypoint: [with-net-admin, python, -P, -m, splitbed.services, net]
    environment:
      <<: *environment
      SPLITBED_TC: '1'
      SPLITBED_UNIT: net-edge-a
      SPLITBED_NODE: edge-a
    volumes: ['bundle:/bundle:ro,nocopy', 'secrets:/secrets:ro,nocopy']
    cap_add: [NET_ADMIN]
    restart: unless-stopped
    depends_on:
      setup:
        condition: service_completed_successfully
  net-edge-b:
    <<: *confined
    entrypoint: [with-net-admin, python, -P, -m, splitbed.services, net]
    environment:
      <<: *environment
      SPLITBED_TC: '1'
      SPLITBED_UNIT: net-edge-b
      SPLITBED_NODE: edge-b
    volumes: ['bundle:/bundle:ro,nocopy', 'secrets:/secrets:ro,nocopy']
    cap_add: [NET_ADMIN]
    restart: unless-stopped
    depends_on:
      setup:
        condition: service_completed_successfully
  net-hop-1:
    <<: *confined
    entrypoint: [with-net-admin, python, -P, -m, splitbed.services, net]
    environment:
      <<: *environment
      SPLITBED_TC: '1'
      SPLITBED_UNIT: net-hop-1
      SPLITBED_NODE: hop-1
    volumes: ['bundle:/bundle:ro,nocopy', 'secrets:/secrets:ro,nocopy']
    cap_add: [NET_ADMIN]
    restart: unless-stopped
    depends_on:
      setup:
        condition: service_completed_successfully
  net-cloud:
    <<: *confined
    entrypoint: [with-net-admin, python, -P, -m, splitbed.services, net]
    environment:
      <<: *environment
      SPLITBED_TC: '1'
      SPLITBED_UNIT: net-cloud
      SPLITBED_NODE: cloud
    volumes: ['bundle:/bundle:ro,nocopy', 'secrets:/secrets:ro,nocopy']
    cap_add: [NET_ADMIN]
    restart: unless-stopped
    depends_on:
      setup:
        condition: service_completed_successfully
  worker-edge-a:
    <<: *confined
    entrypoint: [python, -P, -m, splitbed.services, worker]
    environment:
      <<: *environment
      SPLITBED_UNIT: worker-edge-a
      SPLITBED_NODE: edge-a
    volumes: ['bundle:/bundle:ro,nocopy', 'secrets:/secrets:ro,nocopy']
    cpu_period: 100000
    cpu_quota: 100000
    security_opt: [no-new-privileges=true]
    restart: unless-stopped
    depends_on:
      setup:
        condition: service_completed_successfully
  worker-edge-b:
    <<: *confined
    entrypoint: [python, -P, -m, splitbed.services, worker]
    environment:
      <<: *environment
      SPLITBED_UNIT: worker-edge-b
      SPLITBED_NODE: edge-b
    volumes: ['bundle:/bundle:ro,nocopy', 'secrets:/secrets:ro,nocopy']
    cpu_period: 100000
    cpu_quota: 100000
    security_opt: [no-new-privileges=true]
    restart: unless-stopped
    depends_on:
      setup:
        condition: service_completed_successfully
  worker-hop-1:
    <<: *confined
    entrypoint: [python, -P, -m, splitbed.services, worker]
    environment:
      <<: *environment
      SPLITBED_UNIT: worker-hop-1
      SPLITBED_NODE: hop-1
    volumes: ['bundle:/bundle:ro,nocopy', 'secrets:/secrets:ro,nocopy']
    cpu_period: 100000
    cpu_quota: 90000
    security_opt: [no-new-privileges=true]
    restart: unless-stopped
    depends_on:
      setup:
        condition: service_completed_successfully
  worker-cloud:
    <<: *confined
    entrypoint: [python, -P, -m, splitbed.services, worker]
    environment:
      <<: *environment
      SPLITBED_UNIT: worker-cloud
      SPLITBED_NODE: cloud
    volumes: ['bundle:/bundle:ro,nocopy', 'secrets:/secrets:ro,nocopy']
    cpu_period: 100000
    cpu_quota: 130000
    security_opt: [no-new-privileges=true]
    restart: unless-stopped
    depends_on:
      setup:
        condition: service_completed_successfully
  service-edge-a-1:
    <<: *confined
    entrypoint: [python, -P, -m, splitbed.services, service]
    environment:
      <<: *environment
      SPLITBED_UNIT: service-edge-a-1
      SPLITBED_NODE: edge-a
    volumes: ['bundle:/bundle:ro,nocopy', 'secrets:/secrets:ro,nocopy']
    security_opt: [no-new-privileges=true]
    restart: unless-stopped
    depends_on:
      setup:
        condition: service_completed_successfully
  service-edge-a-2:
    <<: *confined
    entrypoint: [python, -P, -m, splitbed.services, service]
    environment:
      <<: *environment
      SPLITBED_UNIT: service-edge-a-2
      SPLITBED_NODE: edge-a
    volumes: ['bundle:/bundle:ro,nocopy', 'secrets:/secrets:ro,nocopy']
    security_opt: [no-new-privileges=true]
    restart: unless-stopped
    depends_on:
      setup:
        condition: service_completed_successfully
  service-edge-a-3:
    <<: *confined
    entrypoint: [python, -P, -m, splitbed.services, service]
    environment:
      <<: *environment
      SPLITBED_UNIT: service-edge-a-3
      SPLITBED_NODE: edge-a
    volumes: ['bundle:/bundle:ro,nocopy', 'secrets:/secrets:ro,nocopy']
    security_opt: [no-new-privileges=true]
    restart: unless-stopped
    depends_on:
      setup:
        condition: service_completed_successfully
  service-edge-a-4:
    <<: *confined
    entrypoint: [python, -P, -m, splitbed.services, service]
    environment:
      <<: *environment
      SPLITBED_UNIT: service-edge-a-4
      SPLITBED_NODE: edge-a
    volumes: ['bundle:/bundle:ro,nocopy', 'secrets:/secrets:ro,nocopy']
    security_opt: [no-new-privileges=true]
    restart: unless-stopped
    depends_on:
      setup:
        condition: service_completed_successfully
  service-edge-b-1:
    <<: *confined
    entrypoint: [python, -P, -m, splitbed.services, service]
    environment:
      <<: *environment
      SPLITBED_UNIT: service-edge-b-1
      SPLITBED_NODE: edge-b
    volumes: ['bundle:/bundle:ro,nocopy', 'secrets:/secrets:ro,nocopy']
    security_opt: [no-new-privileges=true]
    restart: unless-stopped
    depends_on:
      setup:
        condition: service_completed_successfully
  service-edge-b-2:
    <<: *confined
    entrypoint: [python, -P, -m, splitbed.services, service]
    environment:
      <<: *environment
      SPLITBED_UNIT: service-edge-b-2
      SPLITBED_NODE: edge-b
    volumes: ['bundle:/bundle:ro,nocopy', 'secrets:/secrets:ro,nocopy']
    security_opt: [no-new-privileges=true]
    restart: unless-stopped
    depends_on:
      setup:
        condition: service_completed_successfully
  service-edge-b-3:
    <<: *confined
    entrypoint: [python, -P, -m, splitbed.services, service]
    environment:
      <<: *environment
      SPLITBED_UNIT: service-edge-b-3
      SPLITBED_NODE: edge-b
    volumes: ['bundle:/bundle:ro,nocopy', 'secrets:/secrets:ro,nocopy']
    security_opt: [no-new-privileges=true]
    restart: unless-stopped
    depends_on:
      setup:
        condition: service_completed_successfully
  service-edge-b-4:
    <<: *confined
    entrypoint: [python, -P, -m, splitbed.services, service]
    environment:
      <<: *environment
      SPLITBED_UNIT: service-edge-b-4
      SPLITBED_NODE: edge-b
    volumes: ['bundle:/bundle:ro,nocopy', 'secrets:/secrets:ro,nocopy']
    security_opt: [no-new-privileges=true]
    restart: unless-stopped
    depends_on:
      setup:
        condition: service_completed_successfully
  prometheus:
    <<: *confined
    entrypoint: [prometheus, --config.file=/bundle/prometheus.yml, --storage.tsdb.path=/tmp/prometheus, '--web.listen-address=0.0.0.0:9090',
      --log.level=warn]
    volumes: ['bundle:/bundle:ro,nocopy']
    ports: ['127.0.0.1:${SPLITBED_PROMETHEUS_PORT:-9090}:9090']
    security_opt: [no-new-privileges=true]
    restart: unless-stopped
    depends_on:
      setup:
        condition: service_completed_successfully
  grafana:
    image: ${SPLITBED_GRAFANA_IMAGE:-grafana/grafana:12.2.0}
    cap_drop: [ALL]
    security_opt: ['no-new-privileges:true']
    environment:
      PROMETHEUS_URL: http://prometheus:9090
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /var/lib/grafana/dashboards/overview.json
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: 'true'
      GF_AUTH_ANONYMOUS_ENABLED: 'true'
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
      GF_AUTH_BASIC_ENABLED: 'false'
      GF_AUTH_DISABLE_LOGIN_FORM: 'true'
      GF_ANALYTICS_REPORTING_ENABLED: 'false'
    volumes: ['./services/grafana/provisioning:/etc/grafana/provisioning:ro', './services/grafana/dashboards:/var/lib/grafana/dashboards:ro']
    ports: ['127.0.0.1:${SPLITBED_GRAFANA_PORT:-3000}:3000']
    depends_on:
      prometheus:
        condition: service_started
volumes:
  bundle: {}
  secrets: {}
  data:
    driver_opts:
      type: tmpfs
      device: tmpfs
      o: uid=10001,mode=0700
