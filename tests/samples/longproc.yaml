# Subsets of the files, so they stand in unchecked.
urls:
  https://raw.githubusercontent.com/princeton-pli/LongProc/78e873ae395e42625fba7942bbb92713de08b2a6/data/#countdown/: longproc/countdown
  https://raw.githubusercontent.com/princeton-pli/LongProc/78e873ae395e42625fba7942bbb92713de08b2a6/data/#html_to_tsv/: longproc/html_to_tsv
  https://raw.githubusercontent.com/princeton-pli/LongProc/78e873ae395e42625fba7942bbb92713de08b2a6/data/#path_traversal/: longproc/path_traversal
  https://raw.githubusercontent.com/princeton-pli/LongProc/78e873ae395e42625fba7942bbb92713de08b2a6/data/#pseudo_to_code/: longproc/pseudo_to_code
  https://raw.githubusercontent.com/princeton-pli/LongProc/78e873ae395e42625fba7942bbb92713de08b2a6/data/#tom_tracking/: longproc/tom_tracking
  https://raw.githubusercontent.com/princeton-pli/LongProc/78e873ae395e42625fba7942bbb92713de08b2a6/data/#travel_planning/: longproc/travel_planning
  https://raw.githubusercontent.com/princeton-pli/LongProc/78e873ae395e42625fba7942bbb92713de08b2a6/data/html_to_tsv/#webpage/: longproc/html_to_tsv/webpage
