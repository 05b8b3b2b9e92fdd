name: download-artifact
description: Unpacks one of this run's artifacts. Like the real one, it does not go through the REST API.
inputs:
  name: {description: The artifact's name, required: true}
  path: {description: The folder, required: true}
runs:
  using: composite
  steps:
    - shell: python
      env:
        NAME: ${{ inputs.name }}
        FOLDER: ${{ inputs.path }}
      run: |
        import io, os, urllib.parse, urllib.request, zipfile
        query = urllib.parse.urlencode({"run": os.environ["GITHUB_RUN_ID"], "name": os.environ["NAME"]})
        packed = urllib.request.urlopen(f"{os.environ['GITHUB_SERVER_URL']}/blobs/?{query}").read()
        zipfile.ZipFile(io.BytesIO(packed)).extractall(os.environ["FOLDER"])
