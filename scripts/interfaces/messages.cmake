# Builds msg/*.msg of the package that includes this, with the dependencies that its package.xml names.
find_package(ament_cmake REQUIRED)
find_package(rosidl_default_generators REQUIRED)

ament_package_xml()
foreach(dependency ${${PROJECT_NAME}_BUILD_DEPENDS})
  find_package(${dependency} REQUIRED)
endforeach()

file(GLOB messages CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" msg/*.msg)
rosidl_generate_interfaces(${PROJECT_NAME} ${messages} DEPENDENCIES ${${PROJECT_NAME}_BUILD_DEPENDS})

ament_export_dependencies(rosidl_default_runtime)
ament_package()
