name: upload-artifact
description: Sends a file or a folder's files to the fake GitHub, which refuses a name that the run has used.
inputs:
  name: {description: The artifact's name, required: true}
  path: {description: A file or a folder, required: true}
outputs:
  artifact-id: {description: Its id, value: "${{ steps.upload.outputs.id }}"}
runs:
  using: composite
  steps:
    - id: upload
      shell: python
      env:
        NAME: ${{ inputs.name }}
        SOURCE: ${{ inputs.path }}
      run: |
        import io, os, pathlib, urllib.parse, urllib.request, zipfile
        source = pathlib.Path(os.environ["SOURCE"])
        root, files = (source, source.rglob("*")) if source.is_dir() else (source.parent, [source])
        packed = io.BytesIO()
        with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
            for file in filter(pathlib.Path.is_file, files):
                archive.write(file, file.relative_to(root))
        if archive.namelist():
            query = urllib.parse.urlencode({"run": os.environ["GITHUB_RUN_ID"], "name": os.environ["NAME"]})
            url = f"{os.environ['GITHUB_SERVER_URL']}/blobs/?{query}"
            made = urllib.request.urlopen(urllib.request.Request(url, packed.getvalue(), method="PUT")).read().decode()
            open(os.environ["GITHUB_OUTPUT"], "a").write(f"id={made}\n")
