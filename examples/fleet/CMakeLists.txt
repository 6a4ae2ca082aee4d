tidemark_component(fleet)
tidemark_place_files(share/tidemark/fleet alert-rules.yml dashboard.json prometheus.yml recording-rules.yml)
file(GLOB rule_tests CONFIGURE_DEPENDS tests/*.yml)
tidemark_place_files(share/tidemark/fleet/tests ${rule_tests})
