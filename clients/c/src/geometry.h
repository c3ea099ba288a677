#ifndef WORLDMESH_GEOMETRY_H
#define WORLDMESH_GEOMETRY_H

#include <math.h>

#include "worldmesh.h"

#define WMI_PI 3.14159265358979323846

static inline wm_vec wmi_add(wm_vec a, wm_vec b) { return (wm_vec){a.x + b.x, a.y + b.y, a.z + b.z}; }
static inline wm_vec wmi_sub(wm_vec a, wm_vec b) { return (wm_vec){a.x - b.x, a.y - b.y, a.z - b.z}; }
static inline wm_vec wmi_scale(wm_vec a, double by) { return (wm_vec){a.x * by, a.y * by, a.z * by}; }
static inline wm_vec wmi_lerp(wm_vec a, wm_vec b, double part) { return wmi_add(a, wmi_scale(wmi_sub(b, a), part)); }
static inline double wmi_dot(wm_vec a, wm_vec b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
static inline double wmi_length(wm_vec a) { return sqrt(wmi_dot(a, a)); }
static inline double wmi_distance(wm_vec a, wm_vec b) { return wmi_length(wmi_sub(a, b)); }
static inline double wmi_clamp(double value, double least, double most) { return fmin(fmax(value, least), most); }
static inline double wmi_wrap_angle(double angle) { return angle - 2 * WMI_PI * round(angle / (2 * WMI_PI)); }

#endif
