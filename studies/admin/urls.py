from studies.admin.site import site

urlpatterns = site.get_urls()
app_name = "admin"
