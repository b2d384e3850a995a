# One pipeline. Set the image and the settings below, train it, then: kubectl apply -k deploy/kubernetes
# Credentials go in a Secret named leafwatch, as variables such as LEAFWATCH_KAFKA_SASL_PASSWORD.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - classifier.yaml
  - learning.yaml

images:
  - name: leafwatch
    newName: registry.example.com/leafwatch
    newTag: 0.1.0

configMapGenerator:
  - name: leafwatch
    literals:
      - LEAFWATCH_BOOTSTRAP=kafka:9092
      - LEAFWATCH_PIPELINE=leafwatch
      - LEAFWATCH_HOST=0.0.0.0
      - LEAFWATCH_PORT=9480
      - LEAFWATCH_LOG_FORMAT=json
