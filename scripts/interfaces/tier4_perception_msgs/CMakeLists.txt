cmake_minimum_required(VERSION 3.16)
project(tier4_perception_msgs)
include(../messages.cmake)
