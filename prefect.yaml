# Deployments for a process worker. To use them for your own tables, copy this file and change the parameters:
# the flows come from the installed featsift, so no code need lie beside it.
name: featsift

# Relative paths start at the folder in which `prefect deploy` ran, wherever the worker was started. That folder's
# name starts each deployment's name, so that projects on one server do not replace each other's deployments.
build:
  - prefect.deployments.steps.run_shell_script:
      id: folder
      script: pwd -P
      stream_output: false
  - prefect.deployments.steps.run_shell_script:
      id: project
      script: sh -c 'basename "$(pwd -P)" | tr -cs "[:alnum:]_\n" -'
      stream_output: false
pull:
  - prefect.deployments.steps.set_working_directory:
      directory: "{{ folder.stdout }}"

deployments:
  - name: "{{ project.stdout }}-nightly"
    description: Select columns and publish the manifest.
    entrypoint: featsift.flows.selection.select
    work_pool: {name: featsift}
    schedules:
      - {cron: "0 2 * * *", timezone: UTC}
    parameters:
      spec: data/breast_cancer.yaml

  - name: "{{ project.stdout }}-daily"
    description: Apply the newest published manifest to the day's data.
    entrypoint: featsift.flows.application.apply
    work_pool: {name: featsift}
    schedules:
      - {cron: "0 6 * * *", timezone: UTC}
    parameters:
      manifest: runs/breast_cancer/manifest.json
      data: data/breast_cancer.csv  # a daily export would be data/{date}.csv
      output: runs/breast_cancer_features/{date}.parquet

  - name: "{{ project.stdout }}-on-publish"
    description: A downstream job, which starts whenever the selection is published.
    entrypoint: featsift.flows.application.apply
    work_pool: {name: featsift}
    parameters:
      manifest: runs/breast_cancer/manifest.json
      data: data/breast_cancer.csv
      output: runs/breast_cancer_features/newest.parquet
    triggers:
      - type: event
        name: "{{ project.stdout }}-on-publish"
        expect: [featsift.published]
        match: {featsift.output: "{{ folder.stdout }}/runs/breast_cancer"}  # the spec's `output`, in full
        parameters:
          manifest: "{{ event.payload.manifest }}"
          output: "runs/breast_cancer_features/{{ event.payload.run_id }}.parquet"
